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
    strings read; /* patterns */
    LIST(struct settings_file) settings;
    LIST(struct moved_dir) moved;

    struct agent_request request; /* from `expose` on */
};

/* keys.c */
extern const struct key agent_keys[];
enum agent_format agent_format_of(const char *path);

/* find.c. Shows the user's directories, and adds the user's files to the request. */
int agent_find_files(struct agent *self, struct context *context, struct error *err);

/* copies.c. Has the helper answer the request, and adds its copies to the view. */
int agent_add_copies(struct agent *self, struct context *context, struct error *err);
