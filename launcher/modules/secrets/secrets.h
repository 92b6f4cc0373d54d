/* Searches what the sandbox is shown for secrets, sockets and FIFOs, and masks them, both before
 * the run and during it. The same search finds the git repositories. */
#pragma once

#include "launcher/core/module.h"

extern const struct module secrets_module;

struct secret_mask {
    const char *path;
    bool is_tracked; /* git's index lists it */
    size_t length;   /* of what the mask shows */
};

/* From `scan` on. Every path comes from the scanner, and lies beneath a root of the search. */
struct secrets_search {
    strings checkouts;       /* directories that hold a .git; sorted */
    strings gitdirs;         /* bare repositories; sorted */
    strings protected_paths; /* those of FINDING_PROTECTED */
    const char *git;         /* a git program that no sandbox could have written, or NULL */
    bool masks_secrets; /* otherwise they are only noted, for the probe; set from `expose` on */
    bool is_monitored;  /* a command will run, and new secrets will be masked meanwhile */
};

const struct secrets_search *secrets_search(const struct context *context);

/* For `expose`. The scanner asks git whether a file is committed, so it must be able to read these:
 * a git directory of the workspace that lies outside it, and a configuration file or one of its
 * includes. PATH must last as long as the run. A configuration file that is added later, but
 * before `attach`, is readable by the monitor. */
void secrets_add_gitdir(struct context *context, const char *path);
void secrets_add_git_config(struct context *context, const char *path);

/* Has HANDLE called for each regular file that is masked while the command runs, and again if its
 * mask changes. MASK's path lasts as long as the run. There can be one handler. */
void secrets_on_late_mask(struct context *context,
                          void (*handle)(void *data, const struct secret_mask *mask), void *data);

/* From `prepare` on: where the write broker tells the monitor of the command's writes, or NULL. */
struct claim_ring *secrets_claims(const struct context *context);

/* Whether PATH was masked during the run: it was new, or the host had replaced it. */
bool secrets_was_masked_late(const struct context *context, const char *path);

/* Shows PLACE, read-only, to a run in progress. It fails if that would show a secret. ADD_MASKS
 * is called after the search, with a copy of the context that has the new bind mount. */
int secrets_show_late(struct context *context, const struct resolved *place,
                      int (*add_masks)(struct context *copy, struct error *err), struct error *err);

/* Nothing in a kept home is masked, but a login that is saved there is scored as a granted one is.
 * This has the probe try each login in the home that is kept at FILES, and shown at INSIDE. */
int secrets_note_logins(struct context *context, const char *files, const char *inside,
                        struct error *err);
