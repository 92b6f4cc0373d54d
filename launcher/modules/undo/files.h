/* The host's files and a journal's, as undo and apply handle them. No link is followed. These
 * return -1 and set errno. */
#pragma once

#include "programs/stage/protocol/files.h"
#include "programs/writes/protocol/journal.h"

/* All zeros where there is no file. */
int host_state(const char *path, struct file_state *state);
/* Opens the directory that holds PATH, and fails with ESTALE unless PATH is as EXPECTED. */
int host_open_unchanged(const char *path, const struct file_state *expected, struct place *place);

/* Fails, saying why the VERB could not be done to PATH. */
int fail_on_host(const char *verb, const char *path, struct error *err);

/* As file_states_match, for what may be a copy. */
bool file_states_look_alike(const struct file_state *left, const struct file_state *right);

/* Makes TO, which must not exist, a private copy of the regular file FROM. */
int file_copy(struct place from, struct place to);
int file_sync(struct place place);
/* Gives the regular file TO the content of FROM. The time of HEARTBEAT is renewed meanwhile. */
int file_overwrite(struct place from, struct place to, int heartbeat);

/* Sets the mode of anything but a link, and the time of anything but a directory. */
int file_set_state(struct place place, const struct file_state *state);

/* Without user namespaces, the mode of a file or directory binds its owner too. So the owner gets
 * the permission to write to it, until the variable goes out of scope. PLACE must stay open. */
struct write_access {
    struct place place;
    mode_t mode; /* to put back; 0 if it needed no change */
};

struct write_access write_access_take(struct place place);
void write_access_drop(struct write_access *access);
#define SCOPED_WRITE_ACCESS SCOPED(write_access_drop) __attribute__((unused)) struct write_access

/* Makes the regular file FROM an object in the directory DATA, in one step. A copy that would leave
 * the disk nearly full fails with ENOSPC. */
int object_link(struct place from, int data, uint64_t object);
int object_copy(struct place from, int data, uint64_t object, bool syncs);

/* Removes the file or empty directory, if there is one. It leaves errno alone. */
void draft_remove(struct place draft);
