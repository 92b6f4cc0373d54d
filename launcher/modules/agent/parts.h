/* What the files of this module share. */
#pragma once

#include "launcher/modules/agent/agent.h"
#include "programs/agent/protocol.h"

/* On the host, VARIABLE says where DIR really is. */
struct moved_dir {
    const char *variable;
    const char *dir;
};

struct settings_file {
    struct agent_file file; /* with no source yet */
    bool ignores_the_users; /* `keep: []` */
};

/* Paths that come from the profile are relative to the home. */
struct agent {
    const char *name;
    strings command;
    struct setting install;
    struct setting resume;
    strings read; /* patterns */
    LIST(struct settings_file) settings;
    LIST(struct moved_dir) moved;

    struct agent_request request; /* from `expose` on */
    bool is_interactive;
    bool home_is_stale; /* its settings lack something of the user's or the profile's */
};

/* keys.c */
extern const struct key agent_keys[];
enum agent_format agent_format_of(const char *path);

/* find.c. Shows the user's directories, and adds the user's files to the request. */
int agent_find_files(struct agent *self, struct context *context, struct error *err);

/* copies.c. Has the helper answer the request, and adds its copies to the view. */
int agent_add_copies(struct agent *self, struct context *context, struct error *err);
/* Merges the settings into the kept home's, as those are by now. */
int agent_update_home(struct agent *self, struct context *context, struct error *err);
