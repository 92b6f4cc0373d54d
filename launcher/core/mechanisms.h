/* Everything that astbox can build, as one table. */
#pragma once

#include "launcher/core/host.h"
#include "probe/score/fingerprint.h"

enum mechanism_id {
    MECHANISM_USER_NAMESPACE,
    MECHANISM_PID_NAMESPACE,
    MECHANISM_MOUNT_NAMESPACE,
    MECHANISM_IPC_NAMESPACE,
    MECHANISM_UTS_NAMESPACE,
    MECHANISM_CGROUP_NAMESPACE,
    MECHANISM_UNPRIVILEGED_ID,
    MECHANISM_SUBREAPER,
    MECHANISM_NEIGHBOUR_FILTER,
    MECHANISM_NO_CAPABILITIES,
    MECHANISM_NO_NEW_PRIVILEGES,
    MECHANISM_OWN_SESSION,
    MECHANISM_GUARD_FILTER,
    MECHANISM_NO_SETUID,
    MECHANISM_GUARDED_PATHS,
    MECHANISM_ALLOW_LIST,
    MECHANISM_TOOL_LIST,
    MECHANISM_DISARMED_LOADER,
    MECHANISM_NO_WRITTEN_CODE,
    MECHANISM_NO_MEMORY_FILES,
    MECHANISM_NO_MEMORY_WRITES,
    MECHANISM_WALL_TIME,
    MECHANISM_HARD_LIMITS,
    MECHANISM_MEMORY_CAP,
    MECHANISM_CPU_CAP,
    MECHANISM_PROCESS_CAP,
    MECHANISM_SEALED_CGROUP,
    MECHANISM_SCRATCH_CAP,
    MECHANISM_FRESH_ROOT,
    MECHANISM_LANDLOCK,
    MECHANISM_WRITE_BROKER,
    MECHANISM_STAGED_WORKSPACE,
    MECHANISM_PRIVATE_DIRS,
    MECHANISM_METADATA_BROKER,
    MECHANISM_NO_UNIX_SOCKETS,
    MECHANISM_NO_INTERNET,
    MECHANISM_NETWORK_NAMESPACE,
    MECHANISM_EXPLICIT_PROXY,
    MECHANISM_TRANSPARENT_PROXY,
    MECHANISM_FIREWALL,
    MECHANISM_CREDENTIAL_PROXY,
    MECHANISM_REQUEST_RULES,
    MECHANISM_COMMAND_RULES,
    MECHANISM_PROTECTED_PATHS,
    MECHANISM_FILTERED_ENVIRONMENT,
    MECHANISM_LISTED_ENVIRONMENT,
    MECHANISM_SECRET_MASKS,
    MECHANISM_SEALED_INIT,
    MECHANISM_WIPED_MEMORY,
    MECHANISM_CLOSED_DESCRIPTORS,
    MECHANISM_RECORD,
    MECHANISM_SEAL,
    MECHANISM_EXEC_WATCHER,
    MECHANISM_CALL_WATCHER,
    MECHANISM_TRAFFIC_WATCHER,
    MECHANISM_LIMIT_WATCHER,
    MECHANISM_COUNT,
};

/* What must be so, besides the level, for a mechanism to be built. */
enum need {
    NEEDS_NOTHING,
    NEEDS_ROOT,
    NEEDS_LANDLOCK,
    NEEDS_OLD_LANDLOCK, /* one that cannot restrict Unix sockets that have a path */
    NEEDS_LOW_NETWORK,
    NEEDS_NETWORK_DEVICE,
    NEEDS_MODULE, /* a module must ask for it, with plan_enable */
};

/* Kinds of host, by the strongest confinement that each has. */
enum hosts {
    ON_ANY = 0,
    ON_NAMESPACES = 1 << 0,
    ON_SCOPES = 1 << 1, /* Landlock's scopes, from ABI 6 */
    ON_LANDLOCK = 1 << 2,
    ON_SECCOMP = 1 << 3,
    ON_OTHERS = ON_SCOPES | ON_LANDLOCK | ON_SECCOMP,
};

struct mechanism {
    const char *name;
    enum layer layer;
    int from_level; /* it is built at this level of its layer, and at those above */
    enum need need;
    /* A check that must not be breached where it is built, though no level depends on that check;
     * or NULL if the level itself proves it. */
    const char *proof;
    const char *purpose;
    enum hosts on;
};

extern const struct mechanism mechanisms[MECHANISM_COUNT];

/* A level that astbox builds. */
struct offer {
    enum layer layer;
    int level;
    int granularity;
    int needs[LAYER_COUNT]; /* the levels of other layers, without which it would not hold */
    const char *summary;
    const char *why;
    enum hosts on;
    int effort;      /* if not 0, the higher level whose mechanisms are built for it */
    bool is_partial; /* only for a layer whose level something else rules out */
};

/* The lowest of OFFERS at LEVEL or above on HOST, or NULL. */
const struct offer *offer_from(const struct offer *offers, const struct host *host,
                               enum layer layer, int level);
/* What can still be built of a layer whose level a lower layer rules out, or NULL. */
const struct offer *offer_partial(const struct offer *offers, const struct host *host,
                                  enum layer layer);

/* LEVEL is the one that is built in the mechanism's own layer, or 0. */
bool mechanism_suits(const struct mechanism *mechanism, int level, const struct host *host);
