#include "launcher/core/state/lookup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/process.h"
#include "launcher/core/state/state.h"

#define LABEL_FORMAT "astbox label 1"
#define NEWEST "last"

static const struct {
    const char *dir;
    const char *holder; /* what to call a run that is in it, in a message */
} collections[COLLECTION_COUNT] = {
    [COLLECTION_LIVE] = {"runs", "running sandbox"},
    [COLLECTION_STAGED] = {"staged", "run with staged changes"},
    [COLLECTION_JOURNALS] = {"journals", "run with changes"},
    [COLLECTION_RECORDS] = {"records", "run with a record"},
    [COLLECTION_ENDINGS] = {"endings", "run that ended while detached"},
    [COLLECTION_INCIDENTS] = {"incidents", "run with an incident"},
    [COLLECTION_BLOCKS] = {"blocks", "run that was refused anything"},
    [COLLECTION_UNBLOCKED] = {"unblocked", "run that was refused nothing"},
};

const char *collection_dir(struct pool *pool, const char *state, enum collection collection,
                           const char *id)
{
    return pool_format(pool, "%s/%s/%s", state, collections[collection].dir, id);
}

struct run_label label_new(struct pool *pool, const char *id, const char *name,
                           const char *workspace, char *const *command)
{

    struct run_label label = {id, name, clock_ns(CLOCK_REALTIME), workspace,
                              .supervisor = process_own_id()};
    for (; command && *command; command++)
        list_add(pool, label.command, *command);
    return label;
}

/* A stored field cannot be empty, and a word of a command can, so each gets a mark before it. */
int label_write(int dir, const struct run_label *label)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings facts = {0};
    list_add(&pool, facts, pool_format(&pool, "=%jd", (intmax_t)label->started_ns));
    list_add(&pool, facts, pool_format(&pool, "=%d", label->supervisor));
    list_add(&pool, facts, pool_format(&pool, "=%s", label->name ? label->name : ""));
    list_add(&pool, facts, pool_format(&pool, "=%s", label->workspace ? label->workspace : ""));
    list_each(word, label->command)
        list_add(&pool, facts, pool_format(&pool, "=%s", *word));
    return fields_write(dir, LABEL_FILE, LABEL_FORMAT, &(const strings *){&facts}, 1);
}

static int label_read(struct pool *pool, int dir, const char *id, struct run_label *label)
{
    enum {
        STARTED,
        SUPERVISOR,
        NAME,
        WORKSPACE,
        COMMAND
    };
    strings facts = {0};
    if (fields_read(pool, dir, LABEL_FILE, LABEL_FORMAT, &(strings *){&facts}, 1) < 0 ||
        facts.count < COMMAND)
        return -1;
    list_each(fact, facts)
        (*fact)++;
    *label = (struct run_label){
        .id = pool_copy(pool, id),
        .name = *facts.items[NAME] ? facts.items[NAME] : NULL,
        .started_ns = strtoll(facts.items[STARTED], NULL, 10),
        .workspace = facts.items[WORKSPACE],
        .supervisor = (int)strtol(facts.items[SUPERVISOR], NULL, 10),
    };
    for (size_t i = COMMAND; i < facts.count; i++)
        list_add(pool, label->command, facts.items[i]);
    return 0;
}

int label_check_name(const char *name, struct error *err)
{
    if (!*name || strlen(name) > RUN_NAME_MAX_BYTES)
        return fail_input(err, "a run's name has 1 to %d bytes", RUN_NAME_MAX_BYTES);
    if (streq(name, NEWEST))
        return fail_input(err, "'" NEWEST "' means the newest run; choose another name");
    return 0;
}

int collection_add(struct pool *pool, const char *state, enum collection collection,
                   const struct run_label *label, const char **dir, struct error *err)
{
    const char *path = collection_dir(pool, state, collection, label->id);
    SCOPED_FD fd = state_make_dirs(path) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0 || label_write(fd, label) < 0)
        return fail_errno(err, "cannot write in %s", path);
    *dir = path;
    return 0;
}

/* A supervisor holds the lock on its directory for as long as it lives. */
static bool is_live(struct pool *pool, const char *state, const char *id)
{
    SCOPED_FD fd =
        open(collection_dir(pool, state, COLLECTION_LIVE, id), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

static int by_age(const void *left, const void *right)
{
    int64_t first = ((const struct found_run *)left)->label.started_ns;
    int64_t second = ((const struct found_run *)right)->label.started_ns;
    return (first > second) - (first < second);
}

found_runs lookup_all(struct pool *pool, const char *state, enum collection collection)
{
    found_runs all = {0};
    SCOPED_DIR listing = opendir(path_join(pool, state, collections[collection].dir));
    for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
        SCOPED_FD dir = fd_open_beneath(dirfd(listing), entry->d_name, O_RDONLY | O_DIRECTORY);
        struct found_run run = {.collection = collection};
        if (dir < 0 || label_read(pool, dir, entry->d_name, &run.label) < 0)
            continue;
        run.dir = collection_dir(pool, state, collection, run.label.id);
        run.is_live = is_live(pool, state, run.label.id);
        if (run.is_live || collection != COLLECTION_LIVE)
            list_add(pool, all, run);
    }
    if (all.count > 1)
        qsort(all.items, all.count, sizeof *all.items, by_age);
    return all;
}

found_runs lookup_all_changes(struct pool *pool, const char *state)
{
    found_runs all = lookup_all(pool, state, COLLECTION_STAGED);
    found_runs journals = lookup_all(pool, state, COLLECTION_JOURNALS);
    list_each(run, journals)
        list_add(pool, all, *run);
    if (all.count > 1)
        qsort(all.items, all.count, sizeof *all.items, by_age);
    return all;
}

enum reading {
    AS_NEWEST,
    AS_ID,
    AS_NAME,
    AS_PREFIX,
    READING_COUNT,
};

static bool answers_to(const struct run_label *label, enum reading reading, const char *word)
{
    switch (reading) {
    case AS_NEWEST:
        return streq(word, NEWEST);
    case AS_ID:
        return streq(word, label->id);
    case AS_NAME:
        return label->name && streq(word, label->name);
    default:
        return *word && starts_with(label->id, word);
    }
}

static int fail_ambiguous(const found_runs *matches, const char *word, struct error *err)
{
    enum {
        MOST_SHOWN = 8
    };
    SCOPED(buf_free) struct buf ids = {0};
    for (size_t i = 0; i < matches->count && i < MOST_SHOWN; i++)
        buf_format(&ids, "%s%s", i ? ", " : "", matches->items[i].label.id);
    return fail_input(err, "'%.64s' fits %zu runs; give one id: %s%s", word, matches->count,
                      buf_text(&ids), matches->count > MOST_SHOWN ? ", ..." : "");
}

bool lookup_by_id(struct pool *pool, const char *state, enum collection collection, const char *id,
                  struct found_run *found)
{
    if (!*id || id[strspn(id, "0123456789abcdef")])
        return false;
    found->collection = collection;
    found->dir = collection_dir(pool, state, collection, id);
    SCOPED_FD dir = open(found->dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir < 0 || label_read(pool, dir, id, &found->label) < 0)
        return false;
    found->is_live = is_live(pool, state, id);
    return found->is_live || collection != COLLECTION_LIVE;
}

/* ALL is oldest first. */
static int choose(struct pool *pool, found_runs all, enum collection collection, const char *word,
                  struct found_run *found, struct error *err)
{
    for (enum reading reading = 0; reading < READING_COUNT; reading++) {
        found_runs matches = {0};
        list_each(run, all) {
            if (answers_to(&run->label, reading, word))
                list_add(pool, matches, *run);
        }
        bool newest_wins =
            reading == AS_NEWEST || (reading == AS_NAME && collection != COLLECTION_LIVE);
        if (matches.count > 1 && !newest_wins)
            return fail_ambiguous(&matches, word, err);
        if (matches.count > 0) {
            *found = matches.items[matches.count - 1];
            return 0;
        }
    }
    if (streq(word, NEWEST))
        return fail_input(err, "there is no %s", collections[collection].holder);
    return fail_input(err, "no %s has the id or name '%.64s'%s", collections[collection].holder,
                      word, collection == COLLECTION_LIVE ? "; 'astbox ps' lists them" : "");
}

int lookup_run(struct pool *pool, const char *state, enum collection collection, const char *word,
               struct found_run *found, struct error *err)
{
    if (lookup_by_id(pool, state, collection, word, found))
        return 0;
    return choose(pool, lookup_all(pool, state, collection), collection, word, found, err);
}

int lookup_changes(struct pool *pool, const char *state, const char *word, struct found_run *found,
                   struct error *err)
{
    if (lookup_by_id(pool, state, COLLECTION_STAGED, word, found) ||
        lookup_by_id(pool, state, COLLECTION_JOURNALS, word, found))
        return 0;
    return choose(pool, lookup_all_changes(pool, state), COLLECTION_JOURNALS, word, found, err);
}
