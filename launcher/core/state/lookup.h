/* Finds a run by its id, the start of its id, its name, or as `last`.
 *
 * What belongs to a run is kept in STATE/COLLECTION/ID/:
 *
 *     runs/       while it lives: canaries, and the operator's socket
 *     staged/     its change set, until that is applied or discarded
 *     journals/   what it changed on the host, until that is pruned
 *     records/    its record, until that is pruned
 *     endings/    how it ended while it was detached, until `astbox attach` has shown that
 *     incidents/  what was gathered after a tripwire fired
 *     blocks/     what it was refused, until that is pruned
 *     unblocked/  nothing more, for the newest run that was refused nothing
 *
 * Each such directory has a file `label`, which says whose it is. The rest belongs to the module
 * that made it. A directory with no label is not found, so unlinking the label hides the run in one
 * step. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "common/pool.h"

#define LABEL_FILE "label"

enum {
    RUN_NAME_MAX_BYTES = 128
};

enum collection {
    COLLECTION_LIVE,
    COLLECTION_STAGED,
    COLLECTION_JOURNALS,
    COLLECTION_RECORDS,
    COLLECTION_ENDINGS,
    COLLECTION_INCIDENTS,
    COLLECTION_BLOCKS,
    COLLECTION_UNBLOCKED,
    COLLECTION_COUNT,
};

struct run_label {
    const char *id;
    const char *name;   /* may be NULL */
    int64_t started_ns; /* since the epoch */
    const char *workspace;
    strings command;
    int supervisor; /* its process id, which may since have been reused */
};

struct found_run {
    struct run_label label;
    const char *dir;
    bool is_live; /* its supervisor is still there, and may be writing to the directory */
    enum collection collection;
};

typedef LIST(struct found_run) found_runs;

/* For a run that starts now. COMMAND ends with NULL, or is NULL. */
struct run_label label_new(struct pool *pool, const char *id, const char *name,
                           const char *workspace, char *const *command);

const char *collection_dir(struct pool *pool, const char *state, enum collection collection,
                           const char *id);

/* Makes the run's directory in COLLECTION if need be, labels it, and sets *DIR to its path. */
int collection_add(struct pool *pool, const char *state, enum collection collection,
                   const struct run_label *label, const char **dir, struct error *err);

/* Labels a directory that is open already. Returns -1 with errno. */
int label_write(int dir, const struct run_label *label);

/* Refuses a name that could not be looked up. */
int label_check_name(const char *name, struct error *err);

/* Oldest first. */
found_runs lookup_all(struct pool *pool, const char *state, enum collection collection);
/* The staged runs and the journals together. */
found_runs lookup_all_changes(struct pool *pool, const char *state);

/* WORD is tried as `last`, as an id, as a name, and as the start of an id, among the runs in
 * COLLECTION. A name that was used again means the newest, but two live runs of one name are
 * ambiguous. No match, or more than one, is ERROR_INPUT. */
int lookup_run(struct pool *pool, const char *state, enum collection collection, const char *word,
               struct found_run *found, struct error *err);
/* The same, among the staged runs and the journals. */
int lookup_changes(struct pool *pool, const char *state, const char *word, struct found_run *found,
                   struct error *err);

/* Its cost does not grow with the number of runs. */
bool lookup_by_id(struct pool *pool, const char *state, enum collection collection, const char *id,
                  struct found_run *found);
