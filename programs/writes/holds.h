/* A write to a guarded path goes to a file in the journal, which is mounted at that path in the
 * sandbox alone. So the command reads back what it wrote, and the host never sees it. The mount
 * point is the host's own file or, where there is none, an empty placeholder. */
#pragma once

#include "programs/writes/broker.h"

enum {
    MAX_HOLDS = 20000 /* each is a mount, and a namespace may have 100,000 */
};

struct hold {
    struct hold *next;
    struct hold *next_unsettled;
    struct path_entry *entry; /* its path; NULL once it is released or replaced */
    const char *first_path;   /* for messages, even after that */
    uint64_t number;
    struct stat status; /* of the held file, as it was made */
    const char *why;    /* NULL if all that the command wrote has landed */

    struct file_state host; /* of the mount point; zeros if it is not mounted */
    bool is_placeholder;
    bool covers_secret; /* so the mount must stay, whatever lands */
    bool is_unsettled;  /* the command may have it open */
    bool is_announced;
    unsigned open_ticks;
    blkcnt_t counted_blocks;   /* against the journal's budget */
    struct proposal *proposal; /* the latest, or NULL */
    const char *base;          /* for a git configuration */
};

/* What a held file starts as. */
struct content {
    mode_t mode;
    int fd;           /* of a regular file, or -1 for an empty one */
    const char *link; /* a link's target */
    bool is_complete; /* otherwise the command is about to open or change it */
};

/* The one that the sandbox sees at PLACE, or NULL. */
struct hold *hold_at(const struct write_broker *broker, const struct place *place);
bool hold_is_placeholder(const struct write_broker *broker, const struct place *place);
/* Whether the host's file at PLACE is masked, be it beneath a held file. */
bool hold_hides_secret(const struct write_broker *broker, const struct place *place);

/* Nothing lands over a file that the host has changed meanwhile, but a configuration merges. */
bool hold_may_replace(const struct hold *hold, const struct place *place);

/* Fills in CONTENT from NAME in DIR. The caller closes its descriptor. Returns -1 with errno. */
int content_open(struct pool *pool, int dir, const char *name, struct content *content);
/* The same, for what the sandbox sees at PLACE. */
int content_open_shown(struct call *call, const struct place *place, struct content *content);

/* Puts CONTENT at PLACE, which change_admit has allowed. If it is complete it may land at once. */
enum answer hold_put(struct call *call, const struct place *place, const struct content *content);
/* Returns the hold at PLACE, for the command to change, or NULL with errno. A new one starts as a
 * copy of the host's file, with KEEPS_CONTENT, or else empty. */
struct hold *hold_for_change(struct call *call, const struct place *place, bool keeps_content,
                             mode_t new_mode);
void hold_release(struct write_broker *broker, struct hold *hold);
/* A directory above it has been renamed. */
void hold_move(struct write_broker *broker, struct hold *hold, struct path_entry *entry);

/* Lands those that have been closed and may land. IS_TICK also announces those that are open. */
void holds_settle(struct write_broker *broker, bool is_tick);
void holds_finish(struct write_broker *broker);

/* landing.c. These return -1 with errno. */

/* Replaces the host's file at PLACE. */
int landing_replace(struct write_broker *broker, const struct place *place,
                    const struct content *content);
/* Replaces it by a copy with TEXT, as it is about to become guarded. */
int landing_adopt(struct write_broker *broker, const struct place *place, const struct buf *text);
/* Puts back what the command has removed from PLACE, if that was saved. */
int landing_restore(struct write_broker *broker, const struct place *place);
/* Lands as much of HOLD as may land, and updates its `why`. Returns 1 if it can be released. */
int landing_try(struct write_broker *broker, struct hold *hold, const struct place *place);
/* Likewise for all of it, which the user has read as TEXT. */
int landing_approve(struct write_broker *broker, struct hold *hold, const struct place *place,
                    const struct buf *text, mode_t mode);

/* checks.c. What may land by itself. */

/* Whether TEXT at PATH passes RULING's check. For a configuration, that is as a new one. */
bool checks_pass(const struct write_broker *broker, const struct ruling *ruling, const char *path,
                 const struct buf *text);
bool checks_accept_worktree(const struct write_broker *broker, const char *config,
                            const char *value);
/* Whether NAME in DIR is the same as the project's own file, for a PATH in a checkout beneath it.
 * A new worktree has copies of all the project's settings. */
bool checks_match_project(const struct write_broker *broker, const char *path, int dir,
                          const char *name);
/* Whether a guarded file or link with TEXT means no more at TO than at FROM, as it moves with the
 * directory TOP, which is its new name. */
bool checks_survive_move(const struct write_broker *broker, const struct ruling *ruling,
                         const struct moved *moved, const char *top, const struct buf *text);
