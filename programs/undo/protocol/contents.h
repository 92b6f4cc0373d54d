/* What a journal says, once its log has been folded. */
#pragma once

#include "common/codec.h"
#include "programs/writes/protocol/journal.h"

/* The text of the JOURNAL_END in a log from which all but the holds have been pruned. */
#define JOURNAL_PRUNED "pruned"

enum {
    /* An undo writes twice as many records as the run that it undoes. */
    JOURNAL_MAX_READ_BYTES = 3 * JOURNAL_MAX_LOG_BYTES,
    JOURNAL_MAX_ENTRIES = JOURNAL_MAX_LOG_BYTES / 16,
    JOURNAL_BATCH_ENTRIES = 256,
};

/* An object's number stands for the file that it was saved from, under any of its names. */
struct journal_entry {
    const char *path;
    struct file_state before;
    struct file_state after;
    uint64_t object;        /* of the regular file that was here before, or 0 */
    uint64_t after_object;  /* of the one that the command left here; 0 if it made that */
    uint64_t last_modified; /* the time that the command left on the former, wherever that is */
    const char *target;     /* if a link was here before */
    const char *why_lost;   /* if the object is */
    bool is_masked;         /* either side is a secret */
    bool is_busy;           /* `after` is not from the log, but from the host */
    bool is_shared;         /* `after` may have some of the host's work in it */
    bool is_index;          /* git's */
};

struct journal_hold {
    const char *path;
    uint64_t object;
    struct file_state host; /* when the file was held */
    mode_t mode;            /* of the held file */
    const char *why;
    bool has_base;
    bool is_masked; /* the host's file is */
};

struct journal_placeholder {
    const char *path;
    struct file_state state;
};

struct journal_head {
    const char *failure; /* if it is not NULL, nothing else counts */
    uint64_t entry_count;
    uint64_t length; /* of the log's whole records */
    uint64_t last_object;
    bool is_ended;
    bool is_pruned;
    bool is_incomplete; /* the log is full, or damaged from some point on */
    LIST(struct journal_hold) holds;
    LIST(struct journal_placeholder) placeholders;
    strings kept; /* the names in kept/ */
};

void journal_transfer_head(struct codec *codec, struct journal_head *head);
void journal_transfer_entry(struct codec *codec, struct journal_entry *entry);
