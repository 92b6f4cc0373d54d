/* What will be built. Choosing the levels, the mounts and the environment are pure functions. */
#pragma once

#include "launcher/plan/mechanisms.h"
#include "launcher/survey/survey.h"

enum mount_kind {
    MOUNT_SHARE,   /* a part of the host */
    MOUNT_SCRATCH, /* an empty, private, writable folder */
    MOUNT_DEVICE,
    MOUNT_PROC,
    MOUNT_SYS,
    MOUNT_TERMINALS,
    MOUNT_COVER,        /* a read-only stand-in, over something that a share shows */
    MOUNT_CERTIFICATES, /* a file that the supervisor fills in once the proxy has made the CA */
    MOUNT_GUARD,        /* what is already there, made read-only */
    MOUNT_LINK,         /* these two are not mounted, just made */
    MOUNT_FILE,
};

enum certificates {
    CERTIFICATES_AUTHORITY,
    CERTIFICATES_BUNDLE,
    CERTIFICATES_COUNT,
};

struct mount {
    const char *path;
    enum mount_kind kind;
    const char *why;
    const char *text;   /* a link's target, or a file's content; NULL for a folder */
    struct stat status; /* of the host's own thing at that path, where there is one */
    const char *source; /* a share's place on the host, if that is not its path */
    enum certificates certificates;
    bool writable;
    bool unreadable;
    bool protects; /* a file of the user's depends on it */
    bool as_owner; /* root's sandbox is to see it as its owner would */
    bool keeps_devices;
    bool is_staged;    /* a share whose writes go to the run's stage */
    const char *image; /* for a scratch root, the folder that shows through it; or NULL */
    bool on_image;     /* its mount point is made before that root is mounted */
    bool over_host;    /* its mount point is on the host, and must never be made */
};

struct plan {
    struct fingerprint target;     /* what must be proven: the named levels, and the default's */
    strings lowered;               /* a line for each default level that a named one ruled out */
    const char *lowered_for_hosts; /* what chose L4:3 in place of the default's L4:4, or NULL */
    const struct offer *offers[LAYER_COUNT]; /* NULL where nothing is built */
    const char *reasons[LAYER_COUNT];        /* why, where it is not just what the target names */
    bool builds[MECHANISM_COUNT];
    struct limits limits;

    LIST(struct mount) mounts; /* parents before children */
    strings pins;
    bool has_git_copies;
    bool notes_writes; /* so that the monitor of secrets can tell the command's from the host's */
    bool as_root;      /* uid 0 inside, whoever the caller is */
    struct tools tools;
    const char *private_folder; /* on the host, for a home and /tmp that cannot be mounted */
    const char *start_folder;
    strings environment;

    struct reach_plan reach;
    struct egress_plan exits;
};

/* What a plan takes from the run that it is for; {0} if there is none. */
struct run_details {
    const char *id;
    const char *canary_secret;
    bool has_command;
};

#define PLAN_BEST_TARGET "the best target that this host can meet is "

/* Chooses the levels and mechanisms, or says why the target cannot be built. */
int plan_levels(struct pool *pool, const struct host *host, const struct profile *profile,
                struct plan *plan, struct error *err);
bool plan_confines_files(const struct plan *plan);
bool plan_has_proxy(const struct plan *plan);
int plan_exits(struct pool *pool, const struct profile *profile, struct run_details run,
               struct plan *plan, struct error *err);
struct survey_scope plan_scope(const struct plan *plan);

void plan_mounts(struct pool *pool, const struct host *host, const struct survey *survey,
                 struct plan *plan);

/* Whether it starts from a tree of the host's. */
bool mount_has_source(const struct mount *mount);
/* The innermost mount that holds PATH, or NULL. */
const struct mount *plan_mount_at(const struct plan *plan, const char *path);
/* Refuses what was asked for and takes a mount, in a plan that has none. */
int plan_check_unmounted(struct pool *pool, const struct host *host, const struct plan *plan,
                         struct survey *survey, struct error *err);

/* INHERITED is the caller's environment. Only what passes is copied. */
void plan_environment(struct pool *pool, const struct host *host, const struct profile *profile,
                      const struct survey *survey, char *const *inherited, struct plan *plan);

/* Only what PROFILE sets or passes by name, for one more command in a sandbox that lasts. */
strings plan_asked_variables(struct pool *pool, const struct profile *profile,
                             char *const *inherited);

/* The fingerprint that the plan aims at. It is no score. */
struct fingerprint plan_aim(const struct plan *plan);

/* All of the above, with the survey in between. */
int plan_make(struct pool *pool, const struct host *host, const struct profile *profile,
              struct run_details run, struct survey *survey, struct plan *plan, struct error *err);
