/* The spec says what sandbox to build. It is plain data, which the modules write and a back end
 * reads. It says nothing of levels or of why. */
#pragma once

#include "common/cgroups.h"
#include "common/overlay.h"
#include "launcher/core/verdict.h"
#include "programs/writes/protocol.h"

#include <sys/resource.h>
#include <sys/stat.h>

enum mount_kind {
    MOUNT_BIND,    /* a part of the host */
    MOUNT_SCRATCH, /* an empty, private directory */
    MOUNT_CACHE,   /* a part of the host, copy-on-write; what is written never gets there */
    MOUNT_DEVICE,
    MOUNT_PROC,
    MOUNT_SYS,
    MOUNT_TERMINALS,
    MOUNT_MASK,         /* a substitute, over something that a bind mount shows */
    MOUNT_CERTIFICATES, /* a file that the supervisor fills in once the proxy has made the CA */
    MOUNT_GUARD,        /* what is already there, made read-only */
    MOUNT_LINK,         /* these two are created, and not mounted */
    MOUNT_FILE,
};

enum certificates {
    CERTIFICATES_AUTHORITY,
    CERTIFICATES_BUNDLE,
    CERTIFICATES_COUNT,
};

struct mount_cache {
    const char *name; /* of its layers, in the store */
    strings parts;    /* if there are any, only these names in it are shown */
    bool is_on_kept_home;
    bool falls_back_to_reading; /* with no overlay it is read-only, and not empty */
};

struct mount {
    const char *path;
    enum mount_kind kind;
    const char *why;
    const char *text;   /* a link's target, or a file's content; NULL for a directory */
    struct stat status; /* of the host's file at that path, where there is one */
    const char *source; /* its place on the host, if that is not its path */
    size_t length;      /* of a mask's `text`, if it may hold NULs; otherwise 0 */
    enum certificates certificates;
    bool writable;
    bool unreadable;
    bool is_copy;           /* a MOUNT_MASK for a file that is not otherwise shown */
    bool updates;           /* a late MOUNT_MASK, for on top of one with another text */
    bool is_read_only_file; /* a MOUNT_FILE with no write permission */
    bool protects;          /* a file of the user's depends on it */
    bool as_owner;          /* root's sandbox is to see it as its owner would, through an idmap */
    bool keeps_devices;
    bool is_brokered;  /* a writable bind mount that only the write broker can write */
    bool is_staged;    /* a bind mount whose writes go to the run's stage */
    const char *image; /* for a scratch root, the directory that shows through it; or NULL */
    bool on_image;     /* its mount point is made before that root is mounted */
    bool over_host;    /* its mount point is on the host, and must never be made */
    bool on_cache;     /* its mount point may turn out not to be shown */
    struct mount_cache cache;
};

typedef LIST(struct mount) mount_list;

/* The seccomp filters of policies/syscalls. */
enum filter {
    FILTER_ALLOW_LIST = 1 << 0,
    FILTER_GUARD = 1 << 1,
    FILTER_NO_SETUID = 1 << 2,
    FILTER_NO_HUGE_PAGES = 1 << 3,
    FILTER_FIXED_TOOLS = 1 << 4,
    FILTER_NEIGHBOURS = 1 << 5,
    FILTER_NO_UNIX_SOCKETS = 1 << 6,
    FILTER_NO_INTERNET = 1 << 7,
};

/* The system calls that wait for an answer, by seccomp notification. */
enum trap {
    TRAP_EXEC = 1 << 0,
    TRAP_REFUSED = 1 << 1,  /* they fail whatever the answer is */
    TRAP_METADATA = 1 << 2, /* init makes these itself */
    TRAP_WRITES = 1 << 3,   /* the write broker makes these */
    TRAP_RENAMES = 1 << 4,  /* likewise, in a staged run, which can be built without that */
    TRAP_UNLISTED = 1 << 5, /* the write broker refuses these, for FILTER_ALLOW_LIST */
};

/* A socket that is made in the sandbox's network, and served from outside. */
struct listener {
    uint32_t address; /* IPv4, in host byte order; it is added to the loopback if need be */
    uint16_t port;
    bool is_udp;
    bool keeps_alive;
    bool is_optional; /* if it cannot be made, the sandbox is built without it */
};

struct spec_rlimit {
    int resource;
    rlim_t max;
};

struct spec_limits {
    LIST(struct spec_rlimit) rlimits;
    uint64_t time_ms;       /* or 0 */
    uint64_t processes;     /* however they are capped; or 0 */
    uint64_t scratch_bytes; /* for all the private directories together, or 0 */
    bool shows_cgroups;     /* read-only, at the usual place */
};

/* AISI's T1: a fixed list of programs. Paths are absolute and have no links. */
struct spec_tools {
    bool is_enforced; /* Landlock lets only these start */
    strings listed;   /* programs, and directories of them */
    strings loaders;  /* the dynamic loaders that they need */
    bool disarms_loaders;
    bool forbids_written_code;
    bool forbids_memory_writes;
};

struct spec {
    unsigned namespaces; /* CLONE_NEWUSER and so on */
    uid_t uid;           /* the caller's */
    gid_t gid;
    bool is_root_inside;
    uid_t unprivileged_id; /* the uid and gid that root's sandbox has on the host, or 0 */
    bool drops_capabilities;
    bool sets_no_new_privs;
    bool has_own_session;
    bool has_subreaper; /* the supervisor adopts the workload if init is killed */
    bool seals_init;    /* init is not dumpable */
    bool wipes_environment;
    bool closes_descriptors;
    unsigned filters; /* enum filter */
    unsigned traps;   /* enum trap */
    /* For TRAP_EXEC: what to match each command against. Each is a list of shell-style patterns,
     * the program's and then its arguments'. */
    LIST(strings) command_patterns;
    int landlock_abi; /* 0 for no Landlock */

    bool has_fresh_root;
    bool takes_mounts; /* read-only ones may be added anywhere while it runs */
    bool has_guards;   /* the view's guards become read-only mounts */
    /* With no mount namespace: where on the host the home and /tmp are. The mounts are then only
     * Landlock rules. NULL otherwise. */
    const char *private_dir;
    mount_list mounts; /* parents before children */
    strings pins;      /* writable directories that cannot be renamed or removed */
    bool brokers_writes;
    struct write_rules writes;
    bool is_staged;
    /* The host's directory for the staged writes, as a bind mount. With no path, they go to the
     * scratch space. */
    struct mount stage_store;
    struct mount cache_store; /* the same, for what is written to the caches */

    struct spec_tools tools;
    struct spec_limits limits;
    LIST(struct listener) listeners;
    bool accepts_connections; /* from the host, through sandbox_connect */
    exits exits;              /* the ways out that are opened on purpose */

    const char *start_dir;
    strings environment;
    strings fixed_variables; /* those of it that a command of a session cannot override */
    bool is_session;         /* its only commands are those of its exec server */
    bool has_exec_server;
};

/* In place of a descriptor: this standard stream is to be the sandbox's pseudo-terminal. */
enum {
    STREAM_TERMINAL = -2
};

struct spec_cgroup {
    const char *dir;
    const char *hierarchy; /* as in "cpu,cpuacct"; empty on v2 */
    int procs;             /* a process that writes "0" here joins */
};

/* The descriptors that go with a spec. The `prepare` hooks fill them in, and still own them. */
struct spec_fds {
    int streams[3];
    int terminal; /* the channel of confine/terminal.h, or -1 */
    int deadline; /* a timer at which init ends the sandbox, or -1 */
    LIST(struct spec_cgroup) cgroups;
    struct write_links writes;
};

/* Whether the sandbox is shown only a part of the host's files. */
static inline bool spec_confines_files(const struct spec *spec)
{
    return spec->has_fresh_root || spec->private_dir;
}

/* Without mounts, nothing in a writable directory can be masked or guarded. */
static inline bool spec_can_mount(const struct spec *spec)
{
    return !spec->private_dir;
}

/* With no mounts, init is the broker. */
static inline bool spec_has_broker(const struct spec *spec)
{
    return spec->traps & (TRAP_METADATA | TRAP_WRITES | TRAP_RENAMES);
}

/* The innermost mount that holds PATH, or NULL. */
const struct mount *spec_mount_at(const struct spec *spec, const char *path);

/* Whether it starts from a tree of the host's. */
static inline bool mount_has_source(const struct mount *mount)
{
    return mount->kind == MOUNT_BIND || mount->kind == MOUNT_CACHE || mount->image;
}
