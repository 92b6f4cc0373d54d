/* The journal of what an undo or an apply itself changes, so that it can be undone like a run. */
#pragma once

#include "launcher/modules/undo/files.h"
#include "launcher/modules/undo/journal.h"

#define VERB_UNDO "undo"
#define VERB_APPLY "apply"

struct recorder {
    struct journal journal;
    int log;
    uint64_t last_object;
    void *objects; /* a search tree, by inode */

    const char *draft; /* a name that is free in every directory */
};

#define RECORDER_UNSET                      \
    {                                       \
        .journal = JOURNAL_UNSET, .log = -1 \
    }
#define SCOPED_RECORDER SCOPED(recorder_close) struct recorder

bool label_is_of_undo(const struct run_label *label);

/* VERB is one of the two above. If such a command on SOURCE was cut short, this opens and reads its
 * journal, and returns 1. */
int recorder_resume(struct recorder *recorder, const struct journal *source, const char *verb,
                    struct error *err);
/* Makes a journal, unless one was resumed. */
int recorder_begin(struct recorder *recorder, const struct journal *source, const char *verb,
                   struct error *err);
/* Makes it the journal that `last` means, or removes it if nothing has changed. Returns whether it
 * is kept, or -1. */
int recorder_finish(struct recorder *recorder, const struct journal *source, struct error *err);
void recorder_close(struct recorder *recorder);

/* The rest return -1 with errno. */

/* What is at PATH before any change. */
int recorder_before(struct recorder *recorder, const char *path, const struct file_state *state,
                    bool is_masked);
/* Saves the object of a regular file that has had its recorder_before, unless that is done. */
int recorder_save(struct recorder *recorder, const char *path, const struct file_state *state,
                  bool will_be_written);
/* The same, for a file with that STATE which is now at FROM. */
int recorder_save_moved(struct recorder *recorder, struct place from,
                        const struct file_state *state);

/* These go on either side of each change. Only the path and the flags of ENTRY count. */
int recorder_busy(struct recorder *recorder, const struct journal_entry *entry);
int recorder_after(struct recorder *recorder, const struct journal_entry *entry);

/* For a file that astbox has made for PATH. It gets the owner that the run's own files get. */
int recorder_adopt(struct recorder *recorder, const char *path, struct place draft);
