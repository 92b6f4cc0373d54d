/* What the files of the settings module share. */
#pragma once

#include "common/helper.h"
#include "launcher/modules/settings/settings.h"

struct carried_file {
    const char *source; /* on the host, with no links */
    int64_t changed_ns;
    const char *target; /* where its tool looks in the sandbox */
    const char *named;  /* where it looks if the variable that names the file is passed; or NULL */
};

/* A path of the host's, and where the sandbox finds what it holds. */
struct placed {
    const char *outside;
    const char *inside;
};

struct carried {
    struct helper reader;
    LIST(struct carried_file) files;
    strings generated; /* their paths in the sandbox */
    LIST(struct placed) certificates;
    strings variables; /* NAME=VALUE, for those that the sandbox does not get otherwise */
    strings moved;     /* the same, in place of the caller's value, which is a path of the host's */
};

/* module.c */

/* Whether PATH exists, and the user would have it shown: it is not hidden, and no link on the way
 * to it is one that a sandbox could have made. */
bool settings_resolve(struct context *context, const char *path, struct resolved *place);
/* After the masks are planned: whether the sandbox can read PLACE, at its real path. */
bool settings_is_shown(const struct context *context, const struct resolved *place);

/* files.c */

/* Starts astbox-settings, if there is anything for it to read. */
int files_start_reader(struct carried *self, struct context *context, struct error *err);
int files_collect(struct carried *self, struct context *context, struct error *err);
/* Removes from a kept home the files that carried over once, and no longer do. */
void files_remove_stale(const struct carried *self, struct context *context);

/* kept.c. PATH is as the sandbox sees it. These do nothing unless it lies in a kept home. */

/* Whether a command has put a file of its own at PATH. If so, fills in STATUS. */
bool kept_has_own(struct context *context, const char *path, struct stat *status);
/* Marks the file at PATH as astbox's. */
void kept_stamp(struct context *context, const char *path);
void kept_remove_stamped(struct context *context, const char *path);

/* certificates.c */

/* VALUE is that of one of policy_certificate_variables. Returns what it is inside, or NULL. */
const char *certificates_move(struct context *context, const char *value);

/* terminal.c */

void terminal_expose_description(struct carried *self, struct context *context);
/* Whether COMMAND starts an editor or a pager that will work in the sandbox. */
bool terminal_has_program(struct context *context, const char *command);
