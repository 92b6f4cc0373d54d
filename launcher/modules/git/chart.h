/* Which directories the sweep may pass over. Listing a directory costs ten times as much as a stat
 * of it, so a large workspace is listed during the run (scout.h), and only checked after it.
 *
 * That rests on one fact. A workload cannot add, remove or rename an entry, nor change who may
 * read a directory, without moving the directory's change time, and it cannot set that time. So a
 * directory that after the run has the inode and the change time that it had before has held the
 * same entries throughout. Nothing is kept from one run to the next. */
#pragma once

#include "common/prerun.h"

struct charted {
    const char *path;
    bool is_listed;
    bool is_steady;  /* it was listed in the run, and any change would show in its time */
    bool is_current; /* the listing is known to hold now that the run is over */
    bool is_plain;   /* the sweep would do nothing here but go on to the directories in it */
    dev_t device;
    ino_t inode;
    int64_t changed;
    LIST(struct charted) dirs; /* in order of name */
    /* Only root's sweep looks at files. Their names, each ending in a NUL. */
    const char *files;
    size_t files_size;
};

/* What one thread needs to chart. */
struct charter {
    const struct prerun_state *watch;
    bool as_root;
    struct pool pool;
    size_t budget;      /* in bytes; a directory that does not fit is left to the sweep */
    dev_t sound_device; /* the last that was found to keep change times well */
};

/* Lists DIR while the workload may be running. Returns false, and leaves it unlisted, if it is
 * on a filesystem whose change times prove nothing. */
bool chart_early(struct charter *charter, struct charted *dir);

/* After the run: checks which listings of the directories in DIR still hold. */
void chart_confirm(const struct charter *charter, struct charted *dir);
/* After the run, for a directory that chart_early did not get to. */
void chart_late(struct charter *charter, struct charted *dir);

/* The directory in PARENT that has PATH, or NULL. PARENT may be NULL. */
const struct charted *chart_find(const struct charted *parent, const char *path);
