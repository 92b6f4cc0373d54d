/* What the user asked for, from profile files and flags, before any of it meets the host. */
#pragma once

#include "launcher/features/reach/reach.h"
#include "launcher/features/respond/wires.h"
#include "launcher/host/host.h"
#include "launcher/layers/actions/commands.h"
#include "launcher/layers/egress/egress.h"
#include "launcher/layers/limits/limits.h"
#include "launcher/profile/document.h"
#include "probe/score/aisi.h"

enum {
    PROFILE_VERSION = 1,
    PROFILE_MAX_EXTENDS = 32,
};

struct setting {
    const char *value;
    const char *origin; /* "FILE:LINE" or a flag, to start a message with */
};

typedef LIST(struct setting) setting_list;

struct profile {
    struct fingerprint target;   /* the levels that the user named */
    struct fingerprint defaults; /* the default's, for layers that TARGET leaves unnamed */
    const char *target_origin[LAYER_COUNT];
    bool exact;
    struct aisi_demands aisi;
    bool no_exits;
    struct limits limits;

    const char *workspace; /* NULL for the current folder */
    bool wide_workspace;   /* the user insists on the home or / */
    struct setting rootfs; /* its value is NULL for the host's own system */
    bool as_root;
    setting_list read;
    setting_list write;
    setting_list hide;
    setting_list tools;     /* if there are any, no other program can start */
    setting_list variables; /* NAME or a pattern passes, NAME=VALUE sets; the last one wins */

    struct reach_config reach;
    struct egress_config exits;
    command_rules commands;
    const char *hosts_origin;         /* the option that allows hosts; NULL if a profile does */
    const char *snapshot;             /* the one to replay, or NULL */
    struct snapshot_session *session; /* NULL unless one is recorded or replayed */

    wire_list wires;

    const char *report_folder; /* the sandbox must not put another in its place; may be NULL */
    strings files;             /* those it was read from, which the sandbox must not change */
};

struct profile profile_empty(void);

/* Overrides the layers that TARGET names. */
int profile_set_target(struct profile *profile, struct setting target, struct error *err);
/* The named levels, with the default's for the rest. */
struct fingerprint profile_target(const struct profile *profile);
int profile_add_variable(struct pool *pool, struct profile *profile, struct setting variable,
                         struct error *err);

/* Applies one parsed document, all but its `extends` and the sections about exits. */
int profile_apply(struct pool *pool, struct profile *profile, const struct node *document,
                  struct error *err);
