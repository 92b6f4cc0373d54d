/* Refs merge by value, since either side may have packed them. */
#include <limits.h>
#include <stdlib.h>

#include "common/path.h"
#include "common/text.h"
#include "programs/stage/history.h"

#define STASH "refs/stash"

static const char *path_of(const struct history *history, const char *name)
{
    return path_join(history->review->pool, history->repository->common, name);
}

static change_list ref_changes(const struct history *history)
{
    return changes_beneath(&history->review->changes, path_of(history, "refs"));
}

static bool load_staged_loose(struct history *history)
{
    struct review *review = history->review;
    change_list changes = ref_changes(history);
    SCOPED(buf_free) struct buf lines = {0};
    list_each(change, changes) {
        SCOPED(buf_free) struct buf text = {0};
        if (!change_has_content(change) || change->hold == HOLD_DROPPED)
            continue;
        const char *value =
            change->hold || change_read_staged(review->stage, change, PATH_MAX, &text) < 0
                ? NULL
                : ref_parse_value(review->pool, &text);
        if (!value || strchr(change->path, '\n'))
            return false;
        buf_format(&lines, "%s %s\n", value,
                   path_beneath(change->path, history->repository->common));
    }
    return refs_parse(review->pool, &lines, &history->run.loose);
}

/* A loose ref of the start is still the run's, unless the run deleted it or packed another value.
 * The second needs saying, as a deletion is not listed if the host made it too. */
static void add_inherited_loose(struct history *history)
{
    ref_table inherited = {0};
    list_each(ref, history->base.loose) {
        if (!changes_find(&history->review->changes, path_of(history, ref->name)) &&
            streq(ref_table_get(&history->run.packed, ref->name),
                  ref_table_get(&history->base.packed, ref->name)))
            list_add(history->review->pool, inherited, *ref);
    }
    list_each(ref, inherited)
        list_add(history->review->pool, history->run.loose, *ref);
    refs_sort(&history->run.loose);
}

static bool tables_match(const ref_table *left, const ref_table *right)
{
    list_each(ref, *left) {
        if (!streq(ref->value, ref_table_get(right, ref->name)))
            return false;
    }
    return left->count == right->count;
}

static bool load_packed(struct history *history)
{
    struct review *review = history->review;
    const char *path = path_of(history, "packed-refs");
    const struct change *change = changes_find(&review->changes, path);
    SCOPED(base_free) struct base base = {0};
    SCOPED(buf_free) struct buf staged = {0};
    if ((base_read(review->stage, BASE_FILE, path, &base) < 0 && errno != ENOENT) ||
        (host_read(path, REFS_MAX_BYTES, &history->host_packed) < 0 && errno != ENOENT) ||
        (change && change->after &&
         (change->hold || change_read_staged(review->stage, change, REFS_MAX_BYTES, &staged) < 0)))
        return false;
    return refs_parse(review->pool, &base.content, &history->base.packed) &&
           refs_parse(review->pool, &history->host_packed, &history->host.packed) &&
           refs_parse(review->pool, change ? &staged : &base.content, &history->run.packed);
}

void refs_load(struct history *history)
{
    struct review *review = history->review;
    const char *common = history->repository->common;
    SCOPED(base_free) struct base base = {0};
    SCOPED(buf_free) struct buf host = {0};
    history->knows_refs = base_read(review->stage, BASE_REFS, common, &base) == 0 &&
                          refs_list_loose(common, INT64_MAX, &host) &&
                          refs_parse(review->pool, &base.content, &history->base.loose) &&
                          refs_parse(review->pool, &host, &history->host.loose) &&
                          load_packed(history) && load_staged_loose(history);
    if (!history->knows_refs)
        return;
    add_inherited_loose(history);
    history->host_changed_refs = !tables_match(&history->base.loose, &history->host.loose) ||
                                 !tables_match(&history->base.packed, &history->host.packed);
}

/* Whether NEWER has all that OLDER added to BASE. It has not if OLDER took commits away. */
static bool supersedes(struct history *history, const char *base, const char *older,
                       const char *newer)
{
    struct scratch *scratch = &history->review->scratch;
    return scratch_borrow(scratch, history->repository) &&
           scratch_is_ancestor(scratch, older, newer) &&
           (!*base || scratch_is_ancestor(scratch, base, older));
}

static bool host_has_stash(const struct history *history, const char *commit)
{
    SCOPED(buf_free) struct buf log = {0};
    return host_read(path_of(history, "logs/" STASH), REFS_MAX_BYTES, &log) == 0 &&
           strstr(buf_text(&log), commit);
}

/* Where one side deleted a ref that the other moved, it stays. The stash's entries are in its
 * reflog, which has both sides'. A tag may have a message and a signature, which no later commit
 * has. What the host last fetched is as good as what the run did. */
static void decide(struct history *history, struct moved_ref *ref)
{
    const char *base = refs_get(&history->base, ref->name);
    bool is_plain =
        !starts_with(ref->host, REF_IS_SYMBOLIC) && !starts_with(ref->run, REF_IS_SYMBOLIC);
    bool takes_run = streq(ref->host, base) || streq(ref->host, ref->run) || !*ref->host;
    if (!takes_run && *ref->run && is_plain) {
        if (streq(ref->name, STASH))
            takes_run = !host_has_stash(history, ref->run);
        else if (starts_with(ref->name, "refs/tags/"))
            ref->has_diverged = true;
        else if (!(takes_run = supersedes(history, base, ref->host, ref->run)))
            ref->has_diverged = !starts_with(ref->name, "refs/remotes/") &&
                                !supersedes(history, base, ref->run, ref->host);
    }
    takes_run |= ref->has_diverged && history->review->options.resolution == RESOLVE_OVERWRITE;
    ref->result = takes_run ? ref->run : ref->host;
}

void refs_merge(struct history *history)
{
    struct pool *pool = history->review->pool;
    const ref_table *tables[] = {&history->base.loose, &history->base.packed, &history->run.loose,
                                 &history->run.packed};
    strings names = {0};
    array_each(table, tables) {
        list_each(ref, **table) {
            if (!streq(refs_get(&history->base, ref->name), refs_get(&history->run, ref->name)))
                list_add(pool, names, ref->name);
        }
    }
    strings_sort(&names);
    list_each(name, names) {
        if (name > names.items && streq(name[-1], *name))
            continue;
        struct moved_ref ref = {*name, refs_get(&history->host, *name),
                                .run = refs_get(&history->run, *name)};
        decide(history, &ref);
        list_add(pool, history->moved, ref);
    }
}

static int has_name(const void *name, const void *ref)
{
    return strcmp(name, ((const struct moved_ref *)ref)->name);
}

struct moved_ref *refs_find_moved(const struct history *history, const char *name)
{
    if (history->moved.count == 0)
        return NULL;
    return bsearch(name, history->moved.items, history->moved.count, sizeof *history->moved.items,
                   has_name);
}

const char *refs_result(const struct history *history, const char *name)
{
    const struct moved_ref *ref = refs_find_moved(history, name);
    return ref ? ref->result : refs_get(&history->host, name);
}

/* Git allows no refs/heads/a beside refs/heads/a/b, even if one is packed. */
static bool is_blocked(const struct history *history, const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    for (const char *above = name; *(above = path_parent(&pool, above));) {
        if (*ref_table_get(&history->host.packed, above) && *refs_result(history, above))
            return true;
    }
    ref_table beneath = ref_table_beneath(&history->host.packed, name);
    list_each(ref, beneath) {
        if (*refs_result(history, ref->name))
            return true;
    }
    return false;
}

/* With the permissions that the repository's directory has, as it may be shared. */
static mode_t mode_of_files(const struct history *history)
{
    struct stat status;
    bool is_known = lstat(history->repository->common, &status) == 0;
    return S_IFREG | (is_known ? status.st_mode & DEFFILEMODE : S_IRUSR | S_IWUSR);
}

static void write_ref(struct history *history, const char *name, const char *value,
                      const char *note)
{
    struct change *change = review_change_at(history->review, path_of(history, name));
    SCOPED(buf_free) struct buf text = {0};
    buf_format(&text, "%s\n", value);
    change->note = note;
    if (!*refs_get(&history->host, name) && is_blocked(history, name)) {
        review_refuse(change, "the host has a ref whose name is in the way");
        return;
    }
    review_land_content(history->review, change, mode_of_files(history), &text);
}

const char *refs_add_beside(struct history *history, const char *name, const char *side,
                            const char *commit)
{
    struct review *review = history->review;
    const char *beside = NULL;
    for (unsigned number = 0;; number++) {
        beside = pool_format(review->pool, "%s.%s-%s%s%.0u", name, side, review->stage->id,
                             number ? "-" : "", number);
        const char *taken = refs_result(history, beside);
        if (!*taken && !refs_find_moved(history, beside))
            write_ref(history, beside, commit, NULL);
        if ((!*taken && !refs_find_moved(history, beside)) || streq(taken, commit))
            break;
    }
    return starts_with(beside, "refs/heads/") ? beside + strlen("refs/heads/") : beside;
}

static void keep_hosts(struct history *history, const char *name, const char *note)
{
    struct change *change = review_change_at(history->review, path_of(history, name));
    change->progress = PROGRESS_SKIPPED;
    change->note = note;
}

static void land_diverged(struct history *history, const struct moved_ref *ref)
{
    struct review *review = history->review;
    const char *path = path_of(history, ref->name);
    if (review->options.resolution == RESOLVE_NOTHING) {
        struct change *change = review_change_at(review, path);
        review_refuse(change, "the host moved it to another commit");
        change->can_be_resolved = true;
        return;
    }
    bool takes_run = ref->result == ref->run;
    const char *beside = refs_add_beside(history, ref->name, takes_run ? "host" : "staged",
                                         takes_run ? ref->host : ref->run);
    const char *note =
        pool_format(review->pool, "the %s commits are on %s; 'git merge %s' joins them",
                    takes_run ? "host's" : "run's", beside, beside);
    if (takes_run)
        write_ref(history, ref->name, ref->run, note);
    else
        keep_hosts(history, ref->name, note);
}

static void delete_refs(struct history *history, const strings *names)
{
    struct review *review = history->review;
    bool is_any_packed = false;
    list_each(name, *names) {
        is_any_packed |= *ref_table_get(&history->host.packed, *name) != '\0';
        if (!*ref_table_get(&history->host.loose, *name))
            continue;
        struct change *change = review_change_at(review, path_of(history, *name));
        change->after = 0;
        review_land(review, change);
    }
    if (!is_any_packed)
        return;
    SCOPED(buf_free) struct buf text = {0};
    refs_unpack(&history->host_packed, names, &text);
    review_land_content(review, review_change_at(review, path_of(history, "packed-refs")),
                        mode_of_files(history), &text);
}

/* The host may have deleted a branch that the run built on, and pruned its commits. */
static bool lacks_commits(struct history *history)
{
    static const char *const words[] = {"rev-list", "--quiet", "--stdin", NULL};
    struct review *review = history->review;
    SCOPED(buf_free) struct buf range = {0};
    list_each(ref, history->moved) {
        if (!starts_with(ref->name, "refs/heads/") || !*ref->run ||
            starts_with(ref->run, REF_IS_SYMBOLIC))
            continue;
        buf_format(&range, "%s\n", ref->run);
        if (*ref->host && !starts_with(ref->host, REF_IS_SYMBOLIC))
            buf_format(&range, "^%s\n", ref->host);
    }
    return range.length > 0 && scratch_borrow(&review->scratch, history->repository) &&
           !review_find(review, history->repository->common, "shallow") &&
           scratch_git(&review->scratch, words, &range, NULL) > 0;
}

/* The host's refs stay packed or loose as they are, and each new value is written as a loose one.
 */
static void land_by_value(struct history *history)
{
    struct review *review = history->review;
    change_list changes = ref_changes(history);
    list_each(change, changes)
        review_skip(change, NULL);
    review_skip(review_find(review, history->repository->common, "packed-refs"), NULL);
    strings deleted = {0};
    list_each(ref, history->moved) {
        if (ref->has_diverged)
            land_diverged(history, ref);
        else if (*ref->result && !streq(ref->result, ref->host))
            write_ref(history, ref->name, ref->result, NULL);
        else if (!streq(ref->result, ref->host))
            list_add(review->pool, deleted, ref->name);
        else if (ref->result != ref->run)
            keep_hosts(history, ref->name, "it stays as the host has it");
    }
    delete_refs(history, &deleted);
    if (lacks_commits(history))
        review_refuse(
            review_change_at(review, path_of(history, "refs")),
            "the run's commits follow some that the host no longer has; fetch those again");
}

void refs_land(struct history *history)
{
    bool lands_as_files = !history->host_changed_refs;
    const struct change *packed =
        review_find(history->review, history->repository->common, "packed-refs");
    change_list changes = ref_changes(history);
    list_each(ref, history->moved)
        lands_as_files &= !ref->has_diverged && ref->result == ref->run;
    list_each(change, changes)
        lands_as_files &= !change->conflict;
    if (!lands_as_files || (packed && packed->conflict))
        land_by_value(history);
}

/* Both sides only add lines, unless one has expired some. */
static void join_logs(struct buf *host, const struct buf *staged)
{
    size_t shared = 0;
    for (size_t i = 0; i < host->length && i < staged->length && host->data[i] == staged->data[i];
         i++)
        shared = host->data[i] == '\n' ? i + 1 : shared;
    SCOPED(pool_free) struct pool pool = {0};
    strings hosts = text_split(&pool, buf_text(host) + shared, "\n");
    strings runs = text_split(&pool, buf_text(staged) + shared, "\n");
    strings_sort(&hosts);
    list_each(line, runs) {
        if (!strings_sorted_contain(&hosts, *line))
            buf_format(host, "%s\n", *line);
    }
}

void reflog_merge(struct history *history, struct change *change, const char *name)
{
    enum {
        MAX_LOG_BYTES = 4 * 1024 * 1024
    };
    struct review *review = history->review;
    const struct moved_ref *ref = refs_find_moved(history, name);
    bool is_head = streq(name, "HEAD");
    if (ref && ref->result != ref->run)
        review_skip(change, NULL);
    if (!change->conflict || change->hold)
        return;
    SCOPED(buf_free) struct buf log = {0};
    SCOPED(buf_free) struct buf staged = {0};
    if (!change->reviewed.mode && (is_head || *refs_result(history, name))) {
        review_land(review, change);
    } else if (S_ISREG(change->reviewed.mode) && S_ISREG(change->after) &&
               host_read(change->path, MAX_LOG_BYTES, &log) == 0 &&
               change_read_staged(review->stage, change, MAX_LOG_BYTES, &staged) == 0) {
        join_logs(&log, &staged);
        review_land_content(review, change, (mode_t)change->reviewed.mode, &log);
        change->note = NULL;
    } else {
        review_skip(change, NULL);
    }
}
