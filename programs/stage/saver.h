/* Saves the bases of the files that a run changes, for as long as the host has left them alone. */
#pragma once

#include "programs/stage/protocol/bases.h"

enum {
    BASE_MAX_FILE_BYTES = 16 * 1024 * 1024
};

struct budget {
    size_t files;
    size_t bytes;
};

struct saver {
    const struct stage *stage;
    change_list earlier; /* what was staged when the run was continued */
    struct budget text;  /* for text that the run modified */
    struct budget
        spare; /* for the rest, whose base can only show that the host merely touched it */
};

int saver_start(struct saver *saver, const struct stage *stage, struct error *err);

/* Whether a file with STATUS may have changed at SINCE_NS or later. */
bool changed_since(const struct stat *status, int64_t since_ns);
/* Whether a directory with STATUS may have been renamed into its place since then. */
bool moved_since(const struct stat *status, int64_t since_ns);

/* Whether an earlier run of the stage changed PATH, or hid it. The host's file was then not what
 * the present run started from. */
bool saver_was_covered(const struct saver *saver, const char *path);

/* Reads the host's regular file at PATH, unless it has changed since SINCE_NS. Returns -1 with
 * errno. */
int read_unchanged(const char *path, size_t limit, int64_t since_ns, struct base *base);

/* Returns whether PATH, in tree number TREE, now has a base. */
bool saver_save(struct saver *saver, size_t tree, const char *path, bool is_modified);
