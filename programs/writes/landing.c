/* Puts a held file on the host. It lands as a copy, so no descriptor or link of the command's leads
 * to it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "programs/git/merge.h"
#include "programs/writes/files.h"
#include "programs/writes/holds.h"

enum {
    MAX_NAMED = 5
};

int landing_replace(struct write_broker *broker, const struct place *place,
                    const struct content *content)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (content->link && pointers_admit_link(broker, place->path) < 0)
        return -1;
    struct place draft = *place;
    draft.name = pool_format(&pool, ".astbox-%d-%ju", getpid(), (uintmax_t)++broker->store.numbers);
    change_claim(broker, &draft, content->link ? CLAIM_ENTRY : CLAIM_WRITE, false);
    if ((content->link ? symlinkat(content->link, place->dir, draft.name)
                       : files_copy(content->fd, place->dir, draft.name, content->mode)) < 0)
        return -1;
    struct change change = change_begin(broker, place, LOSS_FILE);
    change_claim(broker, place, CLAIM_ENTRY, false);
    if (change_end(&change, renameat(place->dir, draft.name, place->dir, place->name), true) == 0)
        return 0;
    int code = errno;
    (void)unlinkat(place->dir, draft.name, 0);
    errno = code;
    return -1;
}

/* A masked file stays in the journal, as it would have no mask for a moment. So does one that may
 * not have been guarded when it was removed, since an earlier run may have written it. */
int landing_restore(struct write_broker *broker, const struct place *place)
{
    const struct path_entry *entry = tracker_find(&broker->tracker, place->path);
    errno = ENOENT;
    if (!entry || entry->was_masked || entry->after.mode || (!entry->object && !entry->link) ||
        !entry->is_removed || entry->removed_at != broker->rearrangements)
        return -1;
    SCOPED_FD saved =
        entry->object
            ? files_open_content(broker->store.dir, journal_name("", entry->object->number).text)
            : -1;
    if (entry->object && saved < 0)
        return -1;
    return landing_replace(broker, place,
                           &(struct content){(mode_t)entry->before.mode, saved, entry->link, true});
}

static int replace_with_text(struct write_broker *broker, const struct place *place,
                             const char *text, size_t length, mode_t mode)
{
    SCOPED_FD fd = memfd_create("text", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, text, length) < 0)
        return -1;
    return landing_replace(broker, place, &(struct content){mode, fd, .is_complete = true});
}

/* Replacing the file would take its mount away, and with it the mask on its secret. */
static int overwrite(struct write_broker *broker, const struct place *place, const char *text)
{
    struct change change = change_begin(broker, place, LOSS_CONTENT);
    change_claim(broker, place, CLAIM_WRITE, false);
    SCOPED_FD fd = openat(place->dir, place->name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    size_t length = strlen(text);
    int result = fd < 0 || fd_write_all(fd, text, length) < 0 ? -1 : ftruncate(fd, (off_t)length);
    return change_end(&change, result, false);
}

static const char *first_few(struct pool *pool, const strings *names)
{
    SCOPED(buf_free) struct buf text = {0};
    for (size_t i = 0; i < names->count && i < MAX_NAMED; i++)
        buf_format(&text, "%s%.80s", i ? ", " : "", names->items[i]);
    if (names->count > MAX_NAMED)
        buf_format(&text, " and %zu more", names->count - MAX_NAMED);
    return pool_copy(pool, buf_text(&text));
}

struct config_file {
    const struct write_broker *broker;
    const char *path;
};

static bool accepts_worktree(void *data, const char *value)
{
    const struct config_file *file = data;
    return checks_accept_worktree(file->broker, file->path, value);
}

static struct file *file_at(struct write_broker *broker, const struct place *place)
{
    struct stat status;
    if (fstatat(place->dir, place->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return NULL;
    struct file_state state = file_state_of(&status);
    struct file *file = tracker_find_file(&broker->tracker, &state);
    return file && file_states_match(&file->state, &state) ? file : NULL;
}

int landing_adopt(struct write_broker *broker, const struct place *place, const struct buf *text)
{
    if (replace_with_text(broker, place, text->data, text->length, place->status.st_mode) < 0)
        return -1;
    struct file *file = file_at(broker, place);
    if (file)
        file->is_new_config = true;
    return 0;
}

/* Nobody needs telling where a clone of the command's own came from. */
static void remember(struct write_broker *broker, const struct place *place,
                     const struct git_config_merge *merge)
{
    struct pool *pool = &broker->pool;
    struct path_entry *entry = tracker_entry(&broker->tracker, place->path);
    git_settings landed = {0};
    for (size_t i = 0; !merge->is_new && i < merge->landed.count; i++) {
        const struct git_setting *setting = &merge->landed.items[i];
        list_add(pool, landed,
                 {pool_copy(pool, setting->key),
                  setting->value ? pool_copy(pool, setting->value) : NULL});
    }
    entry->landed = landed;
    struct file *file = file_at(broker, place);
    if (file)
        file->is_new_config = merge->is_new;
    const char *project = policy_project_of(&broker->policy, place->path);
    if (merge->is_new && !entry->before.mode &&
        !(project && starts_with(path_beneath(place->path, project), ".git/")))
        return;
    list_each(address, merge->addresses)
        supervisor_tell(&broker->supervisor, WRITES_ADDRESS, 0, place->path, *address);
}

static int land_config(struct write_broker *broker, struct hold *hold, const struct place *place,
                       const struct buf *edited, mode_t mode, bool is_approved)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf host = {0};
    bool is_absent = !place->status.st_mode || hold_is_placeholder(broker, place);
    if (!is_absent && files_read_text(place->dir, place->name, &host) < 0)
        return 0;
    const struct file *file = file_at(broker, place);
    struct git_config_merge merge = {
        hold->base,
        edited,
        buf_text(&host),
        .is_new = is_absent || (file && file->is_new_config),
        .is_for_worktree = !streq(path_fold(&pool, place->name), "config"),
        accepts_worktree,
        &(struct config_file){broker, place->path},
        .is_approved = is_approved,
        .landed = tracker_entry(&broker->tracker, place->path)->landed,
    };
    git_config_merge(&pool, &merge);
    hold->why = merge.dropped.count == 0
                    ? NULL
                    : pool_format(&broker->pool, "git would act on its changes to %s",
                                  first_few(&pool, &merge.dropped));
    bool stays = hold->why || hold->covers_secret;
    bool is_changed = !streq(merge.text, merge.host);
    if (stays && !is_changed)
        return 0;
    if (stays && place->status.st_mode && (place->is_covered || hold->covers_secret)
            ? overwrite(broker, place, merge.text) < 0
            : replace_with_text(broker, place, merge.text, strlen(merge.text),
                                is_absent ? mode : place->status.st_mode) < 0)
        return -1;
    hold->is_placeholder = false;
    remember(broker, place, &merge);
    return !stays;
}

int landing_approve(struct write_broker *broker, struct hold *hold, const struct place *place,
                    const struct buf *text, mode_t mode)
{
    if (hold->base)
        return land_config(broker, hold, place, text, mode, true);
    return replace_with_text(broker, place, buf_text(text), text->length, mode) < 0 ? -1 : 1;
}

/* The ruling may have changed since it was held, with a directory above it. */
int landing_try(struct write_broker *broker, struct hold *hold, const struct place *place)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf text = {0};
    struct journal_name name = journal_name(JOURNAL_HELD, hold->number);
    struct content content;
    if (content_open(&pool, broker->store.dir, name.text, &content) < 0)
        return -1;
    SCOPED_FD fd = content.fd;
    struct ruling ruling = policy_judge(&broker->policy, place->path, content.mode, NULL);
    hold->why = ruling.protection ? ruling.why : hold->why;
    bool has_text = ruling.check && fd_read_all(fd, GIT_CONFIG_MAX_BYTES, &text) == 0;
    if (ruling.check == CHECK_CONFIG)
        return has_text && hold->base ? land_config(broker, hold, place, &text, content.mode, false)
                                      : 0;
    if (hold->covers_secret)
        return 0;
    if (ruling.check)
        return !has_text || !checks_pass(broker, &ruling, place->path, &text)               ? 0
               : replace_with_text(broker, place, text.data, text.length, content.mode) < 0 ? -1
                                                                                            : 1;
    if (ruling.protection &&
        !checks_match_project(broker, place->path, broker->store.dir, name.text))
        return 0;
    return landing_replace(broker, place, &content) < 0 ? -1 : 1;
}
