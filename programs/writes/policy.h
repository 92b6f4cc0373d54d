/* Which paths of a tree the host would act on. It goes by names, and by the shape of a git
 * directory, so it needs no record of who made what. */
#pragma once

#include "programs/git/rules.h"
#include "programs/writes/protocol.h"

enum protection {
    PROTECTION_NONE,
    PROTECTION_HELD,
    PROTECTION_REFUSED, /* it cannot be made, as even an empty one would break the host's git */
    PROTECTION_FIXED,   /* it is read-only */
};

/* A held file lands by itself if it passes its check. */
enum check {
    CHECK_NONE,
    CHECK_CONFIG,
    CHECK_DOT_GIT,
    CHECK_COMMONDIR,
    CHECK_BACKLINK,
    CHECK_ALTERNATES,
    CHECK_SEQUENCE,
};

struct ruling {
    enum protection protection;
    const char *why;
    enum check check;
    const struct git_sequence_file *sequence; /* for CHECK_SEQUENCE */
    /* At L6:2, of a file that the host has. */
    bool forbids_removal;
    bool forbids_change;
};

struct path_guard {
    const char *path; /* folded */
    const char *why;
    bool is_fixed;
    const char *origin; /* its path when the run began */
};

struct policy {
    struct pool pool;
    const struct write_rules *rules;
    int host;                       /* the root to look in */
    LIST(struct path_guard) guards; /* sorted */
    strings checkout_guards;        /* folded */
};

/* To judge a path as it will be after a call. */
struct assumption {
    const char *added; /* may be NULL */
    const char *from;  /* a directory that is to be at `to`; may be NULL */
    const char *to;
};

void policy_open(struct policy *policy, const struct write_rules *rules, int host);

/* The innermost tree or project that holds PATH, or NULL. */
const char *policy_tree_of(const struct policy *policy, const char *path);
const char *policy_project_of(const struct policy *policy, const char *path);

/* TYPE is S_IFREG and so on. ASSUMPTION may be NULL. */
struct ruling policy_judge(const struct policy *policy, const char *path, mode_t type,
                           const struct assumption *assumption);

/* Whether a file that goes from FROM to TO, which may be the same, is then guarded only for what it
 * was guarded for already. */
bool policy_has_no_new_cause(const struct policy *policy, const char *from, const char *to,
                             mode_t type, const struct assumption *assumption);
/* Whether making PATH would change the rulings on what is beside it. */
bool policy_is_changed_by(const struct policy *policy, const char *path);
bool policy_is_in_gitdir(const struct policy *policy, const char *path);
/* Whether the directory at PATH holds something that must stay where it is. */
bool policy_is_pinned(const struct policy *policy, const char *path);
/* What is guarded beneath the directory FROM is guarded beneath TO as well. */
void policy_follow_move(struct policy *policy, const char *from, const char *to);
