/* What the broker's files share. */
#pragma once

#include "programs/writes/place.h"
#include "programs/writes/policy.h"
#include "programs/writes/tracker.h"

struct pointers {
    struct pool pool;
    strings targets; /* folded */
};

struct write_broker {
    struct write_broker_request request;
    const struct write_rules *rules; /* the request's */
    struct pool pool;
    struct supervisor supervisor;
    struct callers callers;
    struct policy policy;
    struct store store;
    struct tracker tracker;
    mode_t umask;
    bool shares_cpu;       /* with the caller that it answers */
    LIST(uint64_t) mounts; /* the ids of the trees' writable ones */
    int64_t active_ms;     /* when the last call came */
    int64_t checked_ms;    /* when the open files were last checked */
    LIST(struct seccomp_notif) waiting;

    struct hold *holds;
    struct hold *unsettled;
    size_t hold_count;
    struct {
        struct proposal *open;
        size_t open_count, numbers;
    } proposals;

    struct pointers *pointers;
    struct {
        bool is_known;
        LIST(struct file_state) enclosed; /* whose names are all free paths in the trees; sorted */
    } hard_links;
    unsigned rearrangements; /* counts the calls that may have changed a path's ruling */

    strings masked_configs;
    int64_t unmasked_ms; /* since when one of those has had no mask, or 0 */

    int beside_dir; /* or -1 */
    strings beside_before;
    strings beside_moved;
};

/* The handlers, in files of these names. */

enum answer handle_open(struct call *call);
enum answer handle_make(struct call *call); /* entries.c, as are the next two */
enum answer handle_link(struct call *call);
enum answer handle_unlink(struct call *call);
enum answer handle_rename(struct call *call);
enum answer handle_access(struct call *call); /* attributes.c */
enum answer handle_attributes(struct call *call);
enum answer handle_staged_rename(struct call *call); /* staged.c */

/* Fills in `mounts`. */
void attributes_open(struct write_broker *broker);

/* handover.c */

/* From Linux 5.14 the descriptor can go with the answer. That is for a new file that cannot be run
 * before another call has come. Returns whether the call is answered. */
bool handover_with_answer(const struct call *call);
/* Closes the broker's own descriptor, or a program that has just been written could fail to start,
 * with ETXTBSY. Returns the caller's, or -1 with errno. */
long handover_before_answer(struct call *call);

/* changes.c. The steps that the handlers share. */

enum loss {
    LOSS_NONE,
    LOSS_CONTENT,
    LOSS_FILE,
};

struct change {
    struct write_broker *broker;
    const struct place *place;
    struct path_entry *entry;
    bool is_saved;
    enum loss loss;
};

/* Records what PLACE holds, and saves what is to be lost. */
struct change change_begin(struct write_broker *broker, const struct place *place, enum loss loss);
/* RESULT is that of the call, and is returned as an answer. With IS_NEW, it has made a file. */
enum answer change_end(const struct change *change, int result, bool is_new);
/* Tells the monitor of secrets that the next event at PLACE is the command's. */
void change_claim(const struct write_broker *broker, const struct place *place,
                  enum claim_kind kind, bool is_open);
/* The file of the caller's descriptor FD, if the command has it open for writing; or NULL. Such a
 * file needs no name, since it has been judged and saved. */
struct file *change_find_open(struct call *call, int fd);
/* Gives the broker the caller's umask. */
int change_take_umask(struct call *call);

/* Fails the call with CODE, and names PATH to the user. */
enum answer change_refuse(struct call *call, const char *path, const char *why, int code);
/* Whether the command may write PLACE or make it, with that RULING. It may still have to be held.
 */
enum answer change_admit(struct call *call, const struct place *place, const struct ruling *ruling);
/* Whether it may change the host's file at PLACE, which is not guarded by that name. PLACE may then
 * have a copy of that file. */
enum answer change_admit_in_place(struct call *call, struct place *place);
/* Whether it may remove PLACE, or take it elsewhere. */
enum answer change_admit_removal(struct call *call, const struct place *place);
/* Removes PLACE, which is no directory, and any hold on it. */
enum answer change_remove(struct call *call, const struct place *place);

/* moves.c. A call can change the rulings on files that it does not name. */

/* For a call that is about to make PLACE. */
enum answer moves_check_arrival(struct call *call, const struct place *place);

struct moved {
    struct path_state source; /* before the move */
    const char *to;
    struct path_entry *old_entry;
    struct path_entry *new_entry;
};
typedef LIST(struct moved) moved_list;

/* Adds all that lies beneath the directory FROM, if it may go to TO. */
enum answer moves_check_tree(struct call *call, const struct place *from, const struct place *to,
                             moved_list *moved);

/* pointers.c. The first three return false if a link is already on the way. */

bool pointers_add_target(const struct write_broker *broker, const char *path);
bool pointers_follow_gitdir(const struct write_broker *broker, const char *gitdir);
/* For a file with TEXT that is to be at PATH. */
bool pointers_follow(const struct write_broker *broker, enum check check, const char *path,
                     const struct buf *text);
void pointers_open(struct write_broker *broker);
/* Whether a symbolic link may come to be at PATH. */
enum answer pointers_admit_link(struct write_broker *broker, const char *path);

/* hard_links.c */

enum answer hard_links_separate(struct write_broker *broker, struct place *place);

/* barrier.c */

void barrier_open(struct write_broker *broker);
/* Whether every call must wait. */
bool barrier_is_up(struct write_broker *broker);
/* The command has removed PATH. */
void barrier_forget(struct write_broker *broker, const char *path);

/* blocked.c */

/* With the ANSWER and the errno of resolving PLACE. */
void blocked_note_place(struct call *call, const struct place *place, enum answer answer);
/* With the handler's ANSWER. It leaves errno alone. */
void blocked_report_write(const struct call *call, enum answer answer);
/* Returns the errno for a system call that the broker is to refuse, or else 0. */
int blocked_refuse_call(struct write_broker *broker, int number);

/* beside.c. What is written beside the workspace would be gone after the run. */

void beside_open(struct write_broker *broker);
/* For a call that would make PLACE, which is in no tree. */
enum answer beside_check(struct call *call, const struct place *place, bool is_from_a_tree);
void beside_keep(struct write_broker *broker);
