/* The journal of what a run changed on the host, from which it can be shown and undone. It is a
 * directory with these files:
 *
 *     log      the records. Each is appended before the change that it describes is made
 *     N        object N: what a regular file held before. It may be a hard link to that very file
 *     held-N   a file or link that was kept from the host, as the command last left it
 *     base-N   if that is a git configuration: the text from which the command's edits started
 *     kept/    what the command left beside the workspace
 *
 * The write broker makes all of these, so a reader trusts none.
 *
 * A record is two fields, each ended by a NUL. The first is its kind, then seven hexadecimal
 * numbers (the object, and then those of struct file_state), then its path, with a space after all
 * but the last. The second is its text. A crash may cut the last record short. */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"

#define JOURNAL_LOG "log"
#define JOURNAL_HELD "held-"
#define JOURNAL_BASE "base-"
#define JOURNAL_KEPT "kept"
#define JOURNAL_MASKED "masked"

enum {
    JOURNAL_MAX_LOG_BYTES = 256 * 1024 * 1024,
    /* While the command has a file open, the log's time is renewed at least this often. */
    JOURNAL_HEARTBEAT_SECONDS = 1,
};

/* All zeros for no file. A directory's size and time are zero, as its entries have records of their
 * own. */
struct file_state {
    uint64_t mode;
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified; /* in nanoseconds */
    uint64_t links;
};

enum journal_kind {
    /* What the path held before the command changed it. A regular file has an object, and a link's
     * target is the text. That of a masked file is JOURNAL_MASKED. A second one for a path means
     * that the host has changed it in between, and replaces the first.
     *
     * An object is saved only when its file is about to be written to or removed. Until then, and
     * unless it is JOURNAL_LOST, the content is still in that inode, at some path in the log. */
    JOURNAL_BEFORE = 'B',
    /* The command is changing the path again. After either of these, what the path holds is not
     * known until JOURNAL_AFTER. */
    JOURNAL_BUSY = 'U',
    /* What the command left there. Of a file with several names, the last record with its inode
     * counts for all. For git's index, the object is a hard link to it. */
    JOURNAL_AFTER = 'A',
    /* From here on, the inode in the state is not the file that it was. */
    JOURNAL_REUSED = 'I',
    /* The host too wrote to that file while the command had it open. */
    JOURNAL_SHARED = 'S',
    /* The object was not saved, and its content is gone. The text says why. */
    JOURNAL_LOST = 'L',
    /* held-N, where N is the object, is what the command wrote to the path. The text says why it
     * is held, and the state is that of the host's file. It replaces any earlier one for the path.
     */
    JOURNAL_HOLD = 'H',
    /* The same, where the host had no file. The state is that of an empty one, which the sandbox
     * needs as a mount point, and which is removed before JOURNAL_END. */
    JOURNAL_HOLD_NEW = 'N',
    /* The host's file beneath the held one is masked. */
    JOURNAL_HOLD_MASKED = 'M',
    /* Nothing is held for the path any more. */
    JOURNAL_RELEASE = 'R',
    /* The log is full, and later changes are not in it. */
    JOURNAL_FULL = 'F',
    JOURNAL_END = 'E',
};

struct journal_record {
    enum journal_kind kind;
    uint64_t object; /* 0 for none */
    struct file_state state;
    const char *path; /* absolute, and the host's; "/" if the kind has none */
    const char *text; /* may be NULL, which is stored as empty */
};

struct file_state file_state_of(const struct stat *status);
/* Whether both describe the same file, unchanged. The number of links does not count, and nor does
 * the device, which may be another after a reboot. */
bool file_states_match(const struct file_state *left, const struct file_state *right);

void journal_encode(struct buf *out, const struct journal_record *record);

struct journal_name {
    char text[32];
};

/* PREFIX is JOURNAL_HELD, JOURNAL_BASE, or "" for an object. */
struct journal_name journal_name(const char *prefix, uint64_t object);
