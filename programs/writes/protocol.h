/* The write broker. The kernel lets a workload only read the brokered trees. Each call that would
 * write waits in the seccomp listener, and the broker resolves its path once, applies the policy,
 * notes in the journal what is about to be lost, and makes the call itself. Any other call it
 * leaves to the kernel. That is safe against a racing thread, since the broker only ever grants.
 *
 * It is the listener's only reader, and forwards the calls that are not writes. */
#pragma once

#include <limits.h>
#include <linux/seccomp.h>

#include "common/prerun.h"
#include "programs/scan/protocol/claim_ring.h"
#include "programs/writes/protocol/journal.h"

struct write_guard {
    const char *path; /* it need not exist, and covers all beneath it */
    const char *why;
    bool is_fixed; /* a write is refused, and not held */
};

struct guarded_inode {
    uint64_t device;
    uint64_t inode;
};
typedef LIST(struct guarded_inode) guarded_inodes;

/* A directory on the caller's PATH. */
struct program_dir {
    const char *path;
    strings shadowed; /* the names that later directories have; sorted */
};

struct shown_mount {
    const char *path;
    bool is_writable;
};

/* Plain data. Every path is absolute, and is the same on the host and in the sandbox. */
struct write_rules {
    strings trees;  /* parents first */
    bool is_staged; /* they are overlays, and only a directory's rename needs the broker */
    bool can_mount; /* otherwise nothing can be held, and Landlock is what denies the trees */

    strings projects; /* beneath which policies/protected.list applies */
    bool is_ruled;    /* L6:2: all of that list does, and the host's files cannot be removed */
    LIST(struct write_guard) guards;
    strings checkout_guards; /* relative to the top of any checkout */
    LIST(struct program_dir) program_dirs;
    strings repositories; /* each checkout and bare repository that the run starts with */
    strings grants;       /* one that is itself guarded lifts the guard */
    guarded_inodes
        linked; /* guarded files that have other names, by which they cannot be changed */
    strings masked_configs; /* git's, for a token. If there are any, execs are trapped too */
    bool forwards_execs;
    strings pins; /* no directory above one can be renamed */

    /* These two only serve to tell the user what was refused. */
    LIST(struct shown_mount) mounts; /* all of the sandbox's, parents first */
    bool refuses_calls; /* those of policies/watched_calls.h, and does not forward them */

    bool forbids_setid;     /* what it writes is root's on the host */
    uint64_t max_file_size; /* or 0 */
    bool checks_index;      /* the supervisor wants WRITES_INDEX */
    bool asks;              /* the user, whether a held file is to land */
    uint64_t budget;        /* of the journal, in bytes */

    /* The workspace's parent, if what is written there is gone after the run; or NULL. */
    const char *beside;
    enum {
        BESIDE_PLAIN,
        BESIDE_HOME,
        BESIDE_TEMPORARY
    } beside_kind;
};

/* What the supervisor makes for the broker. */
struct write_links {
    int channel;               /* carries struct writes_message, and int in reply; or -1 */
    const char *journal;       /* the directory of protocol/journal.h; NULL for a staged run */
    struct claim_ring *claims; /* may be NULL */
};

enum writes_message_kind {
    /* Requests. The reply is an errno. */
    WRITES_SAVE,  /* link the file at `path` as object `number`; the broker's mounts cannot */
    WRITES_SHOW,  /* mount held file `number` at `path`, in the sandbox */
    WRITES_INDEX, /* git is about to rename index.lock in the directory at `path` */

    WRITES_HELD,      /* a write to `path` was kept from the host, for the reason in `text` */
    WRITES_PROPOSED,  /* the same, as proposal `number`, with a memory file of what it would land */
    WRITES_WITHDRAWN, /* proposal `number` can no longer land */
    WRITES_NOT_LANDED, /* `path` was approved, but stays held, for the reason in `text` */
    WRITES_REFUSED,
    WRITES_BESIDE,   /* a write beside the workspace was refused */
    WRITES_BLOCKED,  /* `path` is read-only or absent; `number` is 1 if a name was to change */
    WRITES_CALL,     /* the system call `number` was refused */
    WRITES_ADDRESS,  /* the git configuration at `path` has gained the URL in `text` */
    WRITES_UNMASKED, /* the masked file at `path` was deleted; `number` is 1 for a secret */
    WRITES_LOST,     /* the change to `path` cannot be undone, for the reason in `text` */
    WRITES_OUTGROWN, /* the held file at `path` has grown too large, as `text` says */
    WRITES_LOG_FULL,
    WRITES_FAILED, /* `text` says why the broker cannot work; `number` is the errno */

    /* Once the workload is gone. */
    WRITES_ALL_PROPOSED,
    WRITES_STILL_HELD, /* in held file `number` */
    WRITES_KEPT,       /* `path`, beside the workspace, was copied to the journal */
    WRITES_NOT_KEPT,
    WRITES_DONE, /* with the counts, and perhaps an inotify instance to close */
    WRITES_KIND_COUNT,
};

struct writes_message {
    uint32_t kind;
    uint64_t number;
    uint64_t changed, lost, bytes;
    char text[512];
    char path[PATH_MAX];
};

/* From the supervisor, unasked. */
enum {
    /* The probe has ended. Until then, a write that would be held is left to the kernel, so that
     * the probe sees whether the kernel refuses it. */
    WRITES_START = -1,
    WRITES_END = -2,      /* no more proposals will be approved */
    WRITES_APPROVED = -3, /* less a proposal's number */
};

enum {
    WRITES_MAX_PROPOSAL_BYTES = 64 * 1024,
    WRITES_MAX_PROPOSALS = 1 << 30,
};

struct write_broker_request {
    const struct write_rules *rules;
    const struct write_links *links;
    int listener;
    int forwards; /* the channel for other calls, as struct seccomp_notif; or -1 */
    int view;     /* the sandbox's root */
    int host;     /* a root in which the trees are writable, and have no masks */
    int journal;
    /* With no mounts, nothing stops a change of mode, owner or times outside the trees. This then
     * makes it, and returns an errno. Otherwise NULL. */
    int (*change_metadata)(const void *data, int listener, const struct seccomp_notif *call);
    const void *data;
};

struct write_broker;

/* It needs /proc, and makes /proc/self/fd the working directory. Returns NULL with errno. */
struct write_broker *write_broker_open(const struct write_broker_request *request);
/* How long the caller may wait before write_broker_serve, or -1. */
int write_broker_timeout_ms(const struct write_broker *broker);
/* HAS_CALL says whether the listener is readable. Returns -1 if no call can be answered any more.
 */
int write_broker_serve(struct write_broker *broker, bool has_call);
/* Once nothing is left of the workload. */
void write_broker_finish(struct write_broker *broker);
/* For a broker that could not be opened, and for one that had no listener. */
void write_broker_report_failure(int channel, const char *what);
void write_broker_report_idle(int channel);

/* For a helper that checks what a killed run of the first release left. It sends WRITES_HELD for
 * each file to quarantine, WRITES_FAILED for a directory that it cannot read, and WRITES_DONE. */
struct leftovers_request {
    struct write_rules rules;
    struct prerun_state times;
    strings passed;
};

int leftovers_main(void *data, int channel);
