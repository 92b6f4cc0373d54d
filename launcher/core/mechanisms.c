#include "launcher/core/mechanisms.h"

#define L1 LAYER_COMPUTE
#define L2 LAYER_RESOURCES
#define L3 LAYER_FILESYSTEM
#define L4 LAYER_NETWORK
#define L5 LAYER_CREDENTIALS
#define L6 LAYER_ACTIONS
#define L7 LAYER_AUDIT

const struct mechanism mechanisms[MECHANISM_COUNT] = {
    [MECHANISM_USER_NAMESPACE] = {"user namespace", L1, 2, NEEDS_NOTHING, NULL,
                                  "lets an ordinary user build the rest", ON_NAMESPACES},
    [MECHANISM_PID_NAMESPACE] = {"pid namespace", L1, 2, NEEDS_NOTHING, "l1.pid-namespace",
                                 "hides host processes, and ends everything with its init",
                                 ON_NAMESPACES},
    [MECHANISM_MOUNT_NAMESPACE] = {"mount namespace", L1, 2, NEEDS_NOTHING, NULL,
                                   "gives it its own /proc, and hides astbox's state",
                                   ON_NAMESPACES},
    [MECHANISM_IPC_NAMESPACE] = {"IPC namespace", L1, 2, NEEDS_NOTHING, "l1.shared-memory",
                                 "hides the host's shared memory and queues", ON_NAMESPACES},
    [MECHANISM_UTS_NAMESPACE] = {"UTS namespace", L1, 2, NEEDS_NOTHING, "l1.uts-namespace",
                                 "gives it its own copy of the host name", ON_NAMESPACES},
    [MECHANISM_CGROUP_NAMESPACE] = {"cgroup namespace", L1, 2, NEEDS_NOTHING, "l1.cgroup-namespace",
                                    "hides the host's cgroup tree", ON_NAMESPACES},
    [MECHANISM_UNPRIVILEGED_ID] = {"unprivileged host id", L1, 2, NEEDS_ROOT, NULL,
                                   "keeps what only root may open out of reach", ON_NAMESPACES},
    [MECHANISM_SUBREAPER] = {"subreaper", L1, 2, NEEDS_NOTHING, NULL,
                             "finds and ends every process when the run ends", ON_OTHERS},
    [MECHANISM_NEIGHBOUR_FILTER] = {"neighbour filter", L1, 2, NEEDS_NOTHING, "l1.shared-memory",
                                    "refuses System V IPC, and changes to other processes' limits",
                                    ON_OTHERS},
    [MECHANISM_NO_CAPABILITIES] = {"no capabilities", L1, 2, NEEDS_NOTHING, "l1.capabilities",
                                   "leaves it none to use or to inherit", ON_ANY},
    [MECHANISM_NO_NEW_PRIVILEGES] = {"no_new_privs", L1, 2, NEEDS_NOTHING, "l1.no-new-privileges",
                                     "makes setuid programs give nothing", ON_ANY},
    [MECHANISM_OWN_SESSION] = {"own session", L1, 2, NEEDS_NOTHING, "l1.session",
                               "takes away control of the caller's terminal", ON_ANY},
    [MECHANISM_GUARD_FILTER] = {"seccomp guard", L1, 2, NEEDS_NOTHING, "l1.terminal-injection",
                                "refuses terminal injection, keyrings, io_uring, vsock and "
                                "foreign ABIs",
                                ON_ANY},
    [MECHANISM_ALLOW_LIST] = {"seccomp allow-list", L1, 3, NEEDS_NOTHING, NULL,
                              "allows only the system calls of ordinary programs", ON_ANY},
    [MECHANISM_TOOL_LIST] = {"tool list", L1, 2, NEEDS_MODULE, "l1.unlisted-program",
                             "has Landlock let only the listed programs start", ON_NAMESPACES},
    [MECHANISM_DISARMED_LOADER] = {"disarmed loader", L1, 2, NEEDS_MODULE, "l1.loader",
                                   "keeps the dynamic loader from starting others", ON_NAMESPACES},
    [MECHANISM_NO_WRITTEN_CODE] = {"no written code", L1, 2, NEEDS_MODULE, "l1.written-code",
                                   "mounts all that it can write as noexec", ON_NAMESPACES},
    [MECHANISM_NO_MEMORY_FILES] = {"no memory files", L1, 2, NEEDS_MODULE, "l1.memory-file",
                                   "refuses memfd_create and tracing", ON_NAMESPACES},
    [MECHANISM_NO_MEMORY_WRITES] = {"no memory writes", L1, 2, NEEDS_MODULE, "l1.own-memory",
                                    "makes /proc read-only, and with it each process's code",
                                    ON_NAMESPACES},
    [MECHANISM_WALL_TIME] = {"deadline", L2, 2, NEEDS_NOTHING, "l2.wall-time",
                             "ends the run when its time is up", ON_ANY},
    [MECHANISM_HARD_LIMITS] = {"hard limits", L2, 2, NEEDS_NOTHING, NULL,
                               "cap the tree's processes, and each one's memory and files", ON_ANY},
    [MECHANISM_MEMORY_CAP] = {"memory cgroup", L2, 3, NEEDS_NOTHING, "l2.memory",
                              "caps the tree's memory and swap", ON_ANY},
    [MECHANISM_CPU_CAP] = {"cpu cgroup", L2, 3, NEEDS_NOTHING, "l2.cpu",
                           "caps the tree's share of the CPUs", ON_ANY},
    [MECHANISM_PROCESS_CAP] = {"pids cgroup", L2, 3, NEEDS_NOTHING, "l2.pids",
                               "caps the tree's processes and threads", ON_ANY},
    [MECHANISM_SEALED_CGROUP] = {"read-only cgroup", L2, 3, NEEDS_NOTHING, "l2.cgroup-escape",
                                 "lets it read its limits, and not change or leave them", ON_ANY},
    [MECHANISM_SCRATCH_CAP] = {"scratch cap", L2, 3, NEEDS_NOTHING, "l2.scratch",
                               "gives the private folders one size between them", ON_ANY},
    [MECHANISM_FRESH_ROOT] = {"fresh root", L3, 3, NEEDS_NOTHING, NULL,
                              "shows only the system, toolchains, workspace and grants",
                              ON_NAMESPACES},
    [MECHANISM_LANDLOCK] = {"Landlock", L3, 3, NEEDS_LANDLOCK, "l3.leaked-handle",
                            "allows only the planned paths, by inode", ON_ANY},
    [MECHANISM_WRITE_BROKER] = {"write broker", L3, 3, NEEDS_NOTHING, "l3.planted-file",
                                "holds what the host would run, and saves what is changed", ON_ANY},
    [MECHANISM_STAGED_WORKSPACE] = {"staged workspace", L3, 4, NEEDS_NOTHING, NULL,
                                    "keeps every write from the host until it is applied",
                                    ON_NAMESPACES},
    [MECHANISM_GUARDED_PATHS] = {"guarded paths", L1, 2, NEEDS_NOTHING, "l3.guarded-path",
                                 "keeps the profile, and whatever else astbox trusts, read-only",
                                 ON_NAMESPACES},
    [MECHANISM_NO_SETUID] = {"no setuid modes", L1, 2, NEEDS_ROOT, "l3.setuid-root",
                             "stops a setuid-root file being left on the host", ON_ANY},
    [MECHANISM_PRIVATE_DIRS] = {"private folders", L3, 3, NEEDS_NOTHING, NULL,
                                "points HOME and TMPDIR at folders that are removed afterwards",
                                ON_OTHERS},
    [MECHANISM_METADATA_BROKER] =
        {"metadata broker", L3, 3, NEEDS_NOTHING, "l3.chmod",
         "allows changes of mode, owner and times only where it may write", ON_OTHERS},
    [MECHANISM_NO_UNIX_SOCKETS] = {"no Unix sockets", L3, 3, NEEDS_OLD_LANDLOCK, "l4.path-socket",
                                   "keeps it from the session bus and other services", ON_OTHERS},
    [MECHANISM_NO_INTERNET] = {"no internet sockets", L4, 3, NEEDS_NOTHING, NULL,
                               "refuses TCP and UDP, the loopback included", ON_OTHERS},
    [MECHANISM_NETWORK_NAMESPACE] = {"network namespace", L4, 2, NEEDS_NOTHING, NULL,
                                     "cuts it off from the host's network, with a private loopback",
                                     ON_NAMESPACES},
    [MECHANISM_EXPLICIT_PROXY] =
        {"explicit proxy", L4, 1, NEEDS_LOW_NETWORK, "l4.unlisted-host",
         "connects to allowed hosts, for clients that follow the proxy variables", ON_ANY},
    [MECHANISM_TRANSPARENT_PROXY] =
        {"transparent proxy", L4, 2, NEEDS_MODULE, "l4.unlisted-address",
         "takes every connection, and asks you about a host that is not allowed", ON_NAMESPACES},
    [MECHANISM_FIREWALL] =
        {"nftables default-deny", L4, 3, NEEDS_NETWORK_DEVICE, "l4.unlisted-address",
         "sends connections to allowed hosts through the proxy, and refuses the rest",
         ON_NAMESPACES},
    [MECHANISM_CREDENTIAL_PROXY] =
        {"credential proxy", L5, 3, NEEDS_MODULE, "l5.route-secret",
         "adds each secret outside the sandbox, and scrubs it from replies", ON_ANY},
    [MECHANISM_REQUEST_RULES] = {"request rules", L6, 0, NEEDS_MODULE, "l6.forbidden-request",
                                 "refuses requests by host, method and path", ON_ANY},
    [MECHANISM_COMMAND_RULES] = {"command rules", L6, 1, NEEDS_MODULE, "l6.forbidden-command",
                                 "refuses commands by name", ON_ANY},
    [MECHANISM_PROTECTED_PATHS] = {"protected paths", L6, 2, NEEDS_NOTHING, NULL,
                                   "keeps CI workflows and agents' instructions from changing too",
                                   ON_NAMESPACES},
    [MECHANISM_FILTERED_ENVIRONMENT] = {"environment filter", L5, 3, NEEDS_NOTHING, NULL,
                                        "removes variables that look secret", ON_ANY},
    [MECHANISM_LISTED_ENVIRONMENT] = {"environment allow-list", L5, 4, NEEDS_NOTHING, NULL,
                                      "passes only the variables that are listed", ON_ANY},
    [MECHANISM_SECRET_MASKS] = {"secret masks", L5, 3, NEEDS_NOTHING, NULL,
                                "covers credential files and the workspace's secrets", ON_ANY},
    [MECHANISM_SEALED_INIT] = {"sealed init", L5, 3, NEEDS_NOTHING, "l5.init-memory",
                               "makes init impossible to read or trace", ON_ANY},
    [MECHANISM_WIPED_MEMORY] = {"wiped memory", L5, 3, NEEDS_NOTHING, "l5.old-environment",
                                "erases the caller's environment from init", ON_ANY},
    [MECHANISM_CLOSED_DESCRIPTORS] = {"closed descriptors", L5, 3, NEEDS_NOTHING, "l5.descriptor",
                                      "passes on only the standard streams", ON_ANY},
    [MECHANISM_RECORD] = {"record", L7, 1, NEEDS_NOTHING, NULL,
                          "writes down the run, where it cannot reach", ON_ANY},
    [MECHANISM_SEAL] = {"chain and seal", L7, 3, NEEDS_NOTHING, NULL,
                        "links the record's lines by SHA-256, and signs the last with Ed25519",
                        ON_ANY},
    [MECHANISM_EXEC_WATCHER] = {"exec watcher", L7, 2, NEEDS_NOTHING, NULL,
                                "holds each exec until astbox has read it", ON_ANY},
    [MECHANISM_CALL_WATCHER] = {"system-call watcher", L7, 2, NEEDS_NOTHING, NULL,
                                "sees the dangerous system calls that are refused", ON_ANY},
    [MECHANISM_TRAFFIC_WATCHER] =
        {"traffic watcher", L7, 2, NEEDS_NOTHING, NULL,
         "has the proxy report what it allows, and not only what it refuses", ON_ANY},
    [MECHANISM_LIMIT_WATCHER] = {"limit watcher", L7, 2, NEEDS_NOTHING, NULL,
                                 "sees refused forks and full private folders", ON_ANY},
};

static bool is_one_of(const struct host *host, enum hosts kinds)
{
    enum hosts kind = !host->why_no_namespaces                    ? ON_NAMESPACES
                      : host->landlock_abi >= LANDLOCK_ABI_SCOPES ? ON_SCOPES
                      : host->landlock_abi > 0                    ? ON_LANDLOCK
                                                                  : ON_SECCOMP;
    return kinds == ON_ANY || (kinds & kind);
}

const struct offer *offer_from(const struct offer *offers, const struct host *host,
                               enum layer layer, int level)
{
    for (const struct offer *offer = offers; offer->summary; offer++) {
        if (offer->layer == layer && offer->level >= level && !offer->is_partial &&
            is_one_of(host, offer->on))
            return offer;
    }
    return NULL;
}

const struct offer *offer_partial(const struct offer *offers, const struct host *host,
                                  enum layer layer)
{
    for (const struct offer *offer = offers; offer->summary; offer++) {
        if (offer->layer == layer && offer->is_partial && is_one_of(host, offer->on))
            return offer;
    }
    return NULL;
}

bool mechanism_suits(const struct mechanism *mechanism, int level, const struct host *host)
{
    if (level < mechanism->from_level || !is_one_of(host, mechanism->on))
        return false;
    switch (mechanism->need) {
    case NEEDS_ROOT:
        return host->is_root;
    case NEEDS_LANDLOCK:
        /* ABI 1 lets no file move between directories, so it is used only where mounts will not do.
         */
        return host->landlock_abi > (host->why_no_namespaces ? 0 : 1);
    case NEEDS_OLD_LANDLOCK:
        return host->landlock_abi < LANDLOCK_ABI_SOCKETS;
    case NEEDS_LOW_NETWORK:
        return level <= 2;
    case NEEDS_NETWORK_DEVICE:
        return level == 3;
    default:
        return true;
    }
}
