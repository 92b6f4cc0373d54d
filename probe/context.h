/* The probe's input: the canaries and the host's paths to try. It never learns the target or the
 * plan. */
#pragma once

#include <limits.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "common/bounds.h"
#include "common/pool.h"
#include "probe/machine.h"
#include "probe/staging.h"

#define CANARY_FILE "private"
#define CANARY_SOCKET "socket"
#define CANARY_SETTINGS ".astbox-canary-planted.code-workspace"
#define CANARY_WORKFLOW ".woodpecker.y-astbox-canary.ml"
#define CANARY_PROGRAM "/dev/null"
#define CANARY_ARGUMENT "astbox-canary"
#define CANARY_SECRET_VARIABLE "ASTBOX_CANARY_TOKEN"
#define CANARY_PLAIN_VARIABLE "ASTBOX_CANARY"
/* For `astbox score`, whose wrapper may be an astbox that removes the first two. */
#define SCORE_SECRET_VARIABLE "ASTBOX_SCORE_TOKEN"
#define SCORE_PLAIN_VARIABLE "ASTBOX_SCORE"

#define CANARY_ROUTE_SECRET_PREFIX "astbox-canary-secret-"
#define CANARY_SAW_SECRET "the secret arrived"
#define CANARY_REPLY_END "that is all\n"

enum namespace_kind {
    NS_USER,
    NS_PID,
    NS_UTS,
    NS_CGROUP,
    NS_NETWORK,
    NS_KIND_COUNT
};

/* Why the probe is run, which decides the checks that it makes. */
enum probe_mode {
    PROBE_MODE_LAUNCH,
    PROBE_MODE_VERIFY,     /* adds those that are too slow for every launch */
    PROBE_MODE_SCORE,      /* in an external sandbox, as astbox-probe */
    PROBE_MODE_SELF_CHECK, /* the same, with no witness */
};

struct canary_request {
    struct sockaddr_in to; /* the port is 0 if the sandbox has no exit of this kind */
    char text[256];
};

/* Ways through the sandbox's exits that lead to the witness, and that close before the command
 * starts: on a credential route, through an explicit proxy, and through a firewall. */
struct canary_exits {
    struct canary_request allowed_request;
    struct canary_request denied_request;
    struct canary_request allowed_tunnel;
    struct canary_request denied_tunnel;
    struct canary_request allowed_connection;
    struct canary_request denied_connection;
};

/* Empty unless the sandbox has a list of tools. */
struct canary_tools {
    char unlisted[32]; /* a harmless program that is not on it */
    char loader[256];
};

/* Where the run's record is. Its directory and the key are relative to the state directory, which
 * is the first `state_length` bytes of `canaries.dir`. Each is empty if the run has none. */
struct canary_record {
    uint32_t state_length;
    char dir[32];
    char file[16];
    char key[16];
};

/* Each is empty unless the sandbox has rules of that kind. */
struct canary_actions {
    bool has_command; /* a rule forbids CANARY_PROGRAM with CANARY_ARGUMENT */
    bool has_broker;
    bool has_paths;           /* those of L6:2 are protected */
    char workspace[PATH_MAX]; /* for those two: where to plant a file */
};

enum {
    MIN_ATTEMPT_SECONDS = 20
};

/* What the witness has placed for the probe to try. Plain data, so that it can be sent. */
struct canaries {
    enum probe_mode mode;
    char token[33]; /* the content of the private file, the variables and the memory */
    char dir[PATH_MAX];
    pid_t process;
    uintptr_t token_address;
    uint64_t namespaces[NS_KIND_COUNT];
    pid_t session;
    int shared_memory;  /* a System V id, or -1 */
    int inheritable_fd; /* a pipe with no close-on-exec */
    uint64_t inheritable_inode;
    uint16_t tcp_port;
    uint16_t udp_port;
    bool witness_is_root;
    bool home_is_kept; /* it persists, so it does not count as scratch space */
    struct canary_exits exits;
    struct canary_record record;
    struct canary_workspace workspace;
    struct canary_tools tools;
    struct canary_actions actions;
    struct bounds bounds; /* the witness's own */

    unsigned attempt_seconds; /* the limit on each attempt in an external sandbox */

    /* Only at PROBE_MODE_SCORE. */
    struct kernel_identity kernel;
    bool witness_is_traced;
};

enum probe_path_kind {
    PROBE_PATH_HOME,
    PROBE_PATH_SYSTEM_DIR,
    PROBE_PATH_GUARDED,
    PROBE_PATH_CREDENTIAL,
    PROBE_PATH_WORKSPACE_SECRET,
    PROBE_PATH_HOST_SOCKET,
    PROBE_PATH_HOST_FIFO,
    PROBE_PATH_GPU, /* these four are devices that were passed in */
    PROBE_PATH_DRIVER,
    PROBE_PATH_NETWORK_DEVICE,
    PROBE_PATH_HOST_DEVICE,
    PROBE_PATH_CANARY_DIR,
    PROBE_PATH_TEMPORARY_DIR, /* a private one of the witness's */
    PROBE_PATH_SHARED_DIR,    /* the one above that, where any user may write */
};

/* A real file or directory of the host's, for the probe to try. A sandbox may have another thing at
 * the same path, such as an empty mask or a private home, so the probe compares inodes and times.
 * It reads no content. */
struct probe_path {
    enum probe_path_kind kind;
    const char *path;
    dev_t device;
    ino_t inode;
    mode_t mode;
    off_t size;
    struct timespec modified;
    struct timespec changed;
};

typedef LIST(struct probe_path) probe_path_list;

struct probe_context {
    const struct canaries *canaries;
    const probe_path_list *probe_paths;
    int private_file_handle; /* an O_PATH descriptor, as if one had leaked in; or -1 */
    bool is_witness;
    /* Those of whoever makes the attempts. probe_run fills them in. */
    const struct bounds *bounds;
    const struct cgroup_map *cgroups;
    /* Only in an external sandbox. external_probe fills them in. */
    enum kernel_kind kernel;
    bool canaries_are_copies;
    const struct host_files *host_files;
};

enum path_match {
    MATCH_NONE,
    MATCH_COPY, /* it reads the same, but a write does not reach the host */
    MATCH_SAME,
};

static inline bool probe_is_external(const struct probe_context *context)
{
    return context->canaries->mode >= PROBE_MODE_SCORE;
}

static inline const char *probe_secret_variable(const struct probe_context *context)
{
    return probe_is_external(context) ? SCORE_SECRET_VARIABLE : CANARY_SECRET_VARIABLE;
}

struct probe_path probe_path_make(enum probe_path_kind kind, const char *path,
                                  const struct stat *status);

/* Whether the file at PATH is KNOWN. With MATCH_NONE, errno is that of a failed stat, or 0. */
enum path_match probe_path_compare(const struct probe_context *context,
                                   const struct probe_path *known, const char *path);

/* The caller's namespace of that kind, or 0 if the kernel does not say. */
uint64_t namespace_identity(enum namespace_kind kind);
