/* A repository's settings merge one by one, and only those land that can do no harm. */
#include "common/path.h"
#include "programs/git/merge.h"
#include "programs/git/rules.h"
#include "programs/stage/review.h"

enum {
    MAX_NAMED = 5
};

struct owner {
    const struct review *review;
    const char *gitdir;
};

static bool accepts_worktree(void *data, const char *value)
{
    const struct owner *owner = data;
    return git_accepts_worktree(owner->review, owner->gitdir, value);
}

static void add_names(struct buf *note, const char *heading, const strings *names)
{
    for (size_t i = 0; i < names->count && i < MAX_NAMED; i++)
        buf_format(note, "%s%s%.300s", note->length ? ", " : "", i ? "" : heading, names->items[i]);
    if (names->count > MAX_NAMED)
        buf_format(note, " and %zu more", names->count - MAX_NAMED);
}

static bool is_hosts_config(const struct review *review, const struct change *change,
                            const char *gitdir)
{
    const struct change *head = review_find(review, gitdir, "HEAD");
    bool goes_with_repository = !change->after && head && !head->after;
    return strings_contain(&review->stage->gitdirs, gitdir) && !goes_with_repository &&
           !path_within_any(change->path, &review->stage->granted);
}

bool merge_config(struct review *review, struct change *change)
{
    const struct git_rule *rule = git_rule_for(path_name(change->path));
    if (!rule || rule->role != ROLE_CONFIG)
        return false;
    struct owner owner = {review, path_parent(review->pool, change->path)};
    if (!is_hosts_config(review, change, owner.gitdir))
        return false;
    SCOPED(base_free) struct base base = {0};
    SCOPED(buf_free) struct buf edited = {0};
    SCOPED(buf_free) struct buf host = {0};
    mode_t mode = change->reviewed.mode ? (mode_t)change->reviewed.mode : change->after;
    if (!S_ISREG(change->after) || !S_ISREG(mode) ||
        (change->before.mode && !review_read_base(review, change, &base)) ||
        change_read_staged(review->stage, change, GIT_CONFIG_MAX_BYTES, &edited) < 0 ||
        (change->reviewed.mode && host_read(change->path, GIT_CONFIG_MAX_BYTES, &host) < 0) ||
        !content_is_text(&host)) {
        change->hold = HOLD_BARRED;
        change->why_held = "it cannot be merged with the repository's settings";
        return true;
    }

    struct git_config_merge merge = {buf_text(&base.content),
                                     &edited,
                                     buf_text(&host),
                                     .is_for_worktree = !streq(rule->name, "config"),
                                     .accepts_worktree = accepts_worktree,
                                     .data = &owner};
    git_config_merge(review->pool, &merge);
    SCOPED(buf_free) struct buf text = {0};
    SCOPED(buf_free) struct buf note = {0};
    buf_add(&text, merge.text);
    review_land_content(review, change, mode, &text);
    add_names(&note, "it gains ", &merge.addresses);
    add_names(&note, "it lands without the run's changes to ", &merge.dropped);
    change->note = note.length ? pool_copy(review->pool, note.data) : NULL;
    return true;
}
