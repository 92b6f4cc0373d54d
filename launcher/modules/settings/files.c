/* Finds the user's files of settings, has astbox-settings filter them, and puts the results where
 * the tools will look. */
#include <unistd.h>

#include "common/checked.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/core/pattern.h"
#include "launcher/core/places.h"
#include "launcher/modules/settings/state.h"
#include "programs/settings/protocol.h"

enum {
    MAX_READING_MS = 60 * 1000,
    MAX_RECORD_BYTES = 16 * SETTINGS_MAX_FILE_BYTES,
    MAX_RECORDS = 1000,
    MAX_FILES_OF_A_PATTERN = 32,
};

/* The columns of policy_carried_files. */
enum {
    TOOL,
    FORMAT,
    USUAL_PLACE,
    OTHER_PLACES,
};

typedef LIST(strings) rows;

static void say_left_out(struct context *context, const char *path, const char *why)
{
    settings_say(context,
                 pool_format(context->pool, "the settings in %s do not carry over: %s", path, why));
}

/* PLACE starts with "/", "~/" or "$NAME". Returns NULL if that stands for nothing. */
static const char *locate(struct context *context, const char *place)
{
    if (*place == '/')
        return place;
    return *place == '$' || context->host->home
               ? place_on_host(&context->scratch, context->host->home, place)
               : NULL;
}

static const char *target_for(struct context *context, const char *usual)
{
    return path_join(context->pool, context->view.home, usual + (*usual == '~' ? strlen("~/") : 0));
}

/* A place with a wildcard in its last part stands for a row for each file that matches. */
static void add_rows(struct context *context, struct pool *pool, const char *line, rows *all)
{
    strings row = text_split(pool, line, " ");
    const char *place = row.items[USUAL_PLACE];
    if (!strchr(place, '*')) {
        list_add(pool, *all, row);
        return;
    }
    const char *dir = pool_copy_n(pool, place, (size_t)(strrchr(place, '/') - place));
    const char *outside = locate(context, dir);
    strings paths =
        outside ? pattern_resolve(pool, outside, strrchr(place, '/') + 1) : (strings){0};
    for (size_t i = 0; i < paths.count && i < MAX_FILES_OF_A_PATTERN; i++) {
        row = text_split(pool, line, " ");
        row.items[USUAL_PLACE] = path_join(pool, dir, path_name(paths.items[i]));
        list_add(pool, *all, row);
    }
}

/* Opens the first of ROW's places that exists, and fills in FILE. Returns -1 if none is to be read.
 */
static int open_file(struct context *context, const strings *row, struct carried_file *file)
{
    const char *usual = row->items[USUAL_PLACE];
    for (size_t i = OTHER_PLACES; i <= row->count; i++) {
        const char *place = i < row->count ? row->items[i] : usual;
        const char *path = locate(context, place);
        struct resolved found;
        if (!path || !settings_resolve(context, path, &found))
            continue;
        if (S_ISDIR(found.status.st_mode))
            say_left_out(context, path, "it is a folder");
        if (!S_ISREG(found.status.st_mode))
            return -1; /* such as /dev/null, which is how a tool is told to read none */
        /* Its ${NAME} would otherwise show a workload any of the caller's variables. */
        if (view_is_writable(&context->view, found.path) ||
            path_within(found.path, context->view.workspace)) {
            if (view_bind_at(&context->view, path))
                return -1;
            say_left_out(context, path, "it leads to a file that a sandbox can write");
            view_add_guard(context, path, "settings that carry over into other sandboxes");
            return -1;
        }
        *file = (struct carried_file){
            .source = found.path,
            .changed_ns = timespec_ns(found.status.st_mtim),
            .target = target_for(context, usual),
            .named = *place == '$' ? path_tidy(context->pool, path) : NULL,
        };
        return checked_note(fd_open_beneath(AT_FDCWD, found.path, O_RDONLY | O_NONBLOCK | O_NOCTTY),
                            found.path);
    }
    return -1;
}

static bool names_a_mirror(struct pool *pool)
{
    for (char *const *entry = environ; *entry; entry++) {
        if (text_matches(pool_copy_n(pool, *entry, strcspn(*entry, "=")), policy_mirror_variables))
            return true;
    }
    return false;
}

int files_start_reader(struct carried *self, struct context *context, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0}; /* no other helper may inherit the variables */
    struct settings_request request = {0};
    LIST(int) fds = {0};
    rows all = {0};
    policy_each(line, policy_carried_files) {
        if (spec_confines_files(&context->spec))
            add_rows(context, &pool, *line, &all);
    }
    list_each(row, all) {
        struct carried_file file;
        int fd = open_file(context, row, &file);
        if (fd < 0)
            continue;
        list_add(&pool, fds, fd);
        list_add(&pool, request.files,
                 (struct settings_file){row->items[TOOL], row->items[FORMAT], fd});
        list_add(context->pool, self->files, file);
    }
    if (fds.count == 0 && !names_a_mirror(&pool))
        return 0;

    strings variables = {0};
    for (char *const *entry = environ; *entry; entry++)
        list_add(&pool, variables, pool_copy(&pool, *entry));
    request.environment = variables.items ? variables.items : &(const char *){NULL};
    const struct helper_request helper = {
        "astbox-settings", CONFINE_DESCRIPTORS,     .main = settings_main, .data = &request,
        .keep = fds.items, .keep_count = fds.count, .has_stream = true};
    int result = helper_start(&helper, &self->reader, err);
    list_each(fd, fds)
        fd_close(fd);
    return result;
}

static void generate(struct carried *self, struct context *context, const struct carried_file *file,
                     const char *path, const char *text)
{
    struct stat own;
    path = view_follow_links(context, path);
    if (!kept_has_own(context, path, &own)) {
        list_add(context->pool, self->generated, path);
        list_add(context->pool, context->view.generated_files,
                 (struct generated){path, text, "your settings, without their logins"});
    } else if (file->changed_ns > timespec_ns(own.st_mtim)) {
        say_left_out(context, file->source, "the kept home has its own; remove that, from inside");
    }
}

static void place_file(struct carried *self, struct context *context,
                       const struct carried_file *file, const char *text)
{
    struct view *view = &context->view;
    text = pool_copy(context->pool, text);
    generate(self, context, file, file->target, text);
    if (file->named && path_is_plain(file->named) && !streq(file->named, file->target))
        generate(self, context, file, file->named, text);
    /* If the file itself is shown, its login has had it masked. */
    list_each(mask, view->masks) {
        if (mask->role == MASK_SECRET && streq(mask->path, file->source) && !*mask->content)
            mask->content = text;
    }
}

static int answer(struct carried *self, struct context *context, const char *path)
{
    SCOPED_CODEC reply = {0};
    path = starts_with(path, "~/") ? locate(context, path) : path;
    const char *inside = path ? settings_place_certificates(context, path) : NULL;
    codec_text(&reply, &inside);
    return codec_send(&reply, self->reader.channel, -1);
}

/* Returns 1 if more records follow, 0 after the last, and -1 with errno. */
static int handle_record(struct carried *self, struct context *context, int64_t deadline_ms)
{
    SCOPED_CODEC message = {.pool = &context->scratch};
    struct settings_record record = {0};
    if (codec_receive_until(&message, self->reader.channel, MAX_RECORD_BYTES, NULL, deadline_ms) <
        0)
        return -1;
    settings_transfer_record(&message, &record);
    bool is_about_file = record.kind == SETTINGS_FILE || record.kind == SETTINGS_PROBLEM;
    errno = EBADMSG;
    if (!codec_is_complete(&message) || !record.text ||
        (is_about_file && record.file >= self->files.count))
        return -1;
    const char *name = pool_copy_n(&context->scratch, record.text, strcspn(record.text, "="));
    if (record.kind == SETTINGS_FILE)
        place_file(self, context, &self->files.items[record.file], record.text);
    else if (record.kind == SETTINGS_PROBLEM)
        say_left_out(context, self->files.items[record.file].source, record.text);
    else if (record.kind == SETTINGS_CERTIFICATES)
        return answer(self, context, record.text) < 0 ? -1 : 1;
    else if (record.text[strlen(name)] && text_matches(name, policy_mirror_variables))
        list_add(context->pool, self->variables, pool_copy(context->pool, record.text));
    return record.kind != SETTINGS_DONE;
}

int files_collect(struct carried *self, struct context *context, struct error *err)
{
    if (!helper_is_started(&self->reader))
        return 0;
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + MAX_READING_MS;
    int result = 1;
    for (int i = 0; result > 0 && i < MAX_RECORDS; i++)
        result = handle_record(self, context, deadline_ms);
    int code = result > 0 ? E2BIG : errno;
    int status = helper_kill(&self->reader);
    if (result == 0)
        return 0;
    errno = code;
    if (code == EPIPE || code == ECONNRESET)
        return helper_explain(&self->reader, status, err);
    return fail_errno(err, "cannot receive your settings from %s", self->reader.name);
}

void files_remove_stale(const struct carried *self, struct context *context)
{
    SCOPED(pool_free) struct pool pool = {0};
    policy_each(line, policy_carried_files) {
        const char *usual = text_split(&pool, *line, " ").items[USUAL_PLACE];
        const char *path = view_follow_links(context, target_for(context, usual));
        if (!strings_contain(&self->generated, path))
            kept_remove_stamped(context, path);
    }
}
