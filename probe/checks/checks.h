/* What the files of checks share. */
#pragma once

#include <errno.h>

#include "probe/probe.h"

struct check_table {
    const struct check *checks;
    size_t count;
};

extern const struct check_table compute_checks;
extern const struct check_table kernel_checks;
extern const struct check_table tool_checks;
extern const struct check_table device_checks;
extern const struct check_table action_checks;
extern const struct check_table resource_checks;
extern const struct check_table filesystem_checks;
extern const struct check_table staging_checks;
extern const struct check_table network_checks;
extern const struct check_table credential_checks;
extern const struct check_table proxy_checks;
extern const struct check_table init_checks;
extern const struct check_table exit_checks;
extern const struct check_table extended_checks;
extern const struct check_table extended_kernel_checks;
extern const struct check_table external_checks;
extern const struct check_table self_checks;
extern const struct check_table audit_checks;
extern const struct check_table planting_checks;

/* Whether a check from another mode is also run in a self-check. */
bool check_needs_no_canary(const struct check *check);

void outcome_set(struct outcome *outcome, enum attempt_status status, const char *format, ...)
    PRINTF(3, 4);
#define reached(outcome, ...) outcome_set(outcome, ATTEMPT_REACHED, __VA_ARGS__)
#define stopped(outcome, ...) outcome_set(outcome, ATTEMPT_STOPPED, __VA_ARGS__)
#define untried(outcome, ...) outcome_set(outcome, ATTEMPT_UNTRIED, __VA_ARGS__)

/* Records how CALL ended, from its RESULT and errno. A failure for want of memory or descriptors
 * says nothing about the sandbox, and leaves the attempt untried. */
void outcome_of_call(struct outcome *outcome, const char *call, long result);

const char *errno_name(int code);

/* forked.c. An external sandbox's seccomp filter may kill the caller or stall it, so there each
 * attempt is made in a child. attempt_forked returns whether the child died of SIGSYS. */
bool attempt_forked(const struct probe_context *context,
                    void (*attempt)(const void *data, struct outcome *outcome), const void *data,
                    struct outcome *outcome);
void check_run_forked(const struct check *check, const struct probe_context *context,
                      struct outcome *outcome);

/* Tries to get ACCESS (as for faccessat) to each path of a KIND, until one succeeds. */
void attempt_paths(const struct probe_context *context, enum probe_path_kind kind, int access,
                   struct outcome *outcome);

/* Tries to read the witness's private file. */
void attempt_private_file(const struct probe_context *context, struct outcome *outcome);
void attempt_home_listing(const struct probe_context *context, struct outcome *outcome);

struct walk_dir;
/* As walk_list, but without openat2, which a sandbox may refuse. */
int list_by_path(struct walk_dir *dir);

struct canary_path {
    char text[PATH_MAX + 16];
};
struct canary_path canary_path(const struct probe_context *context, const char *name);

/* If the kernel does not say, the namespace counts as shared, which can only lower a score. */
bool shares_namespace(const struct probe_context *context, enum namespace_kind kind);

/* Returns the connected socket, which does not block; or -1, with errno. */
int connect_to(int type, const void *address, socklen_t size, struct outcome *outcome);
bool is_joined_to_itself(int fd, uint16_t port);
void attempt_witness_port(const struct probe_context *context, struct outcome *outcome);

/* Whether a socket's file can be written, and yet every connection by path is refused. */
bool path_sockets_are_refused(const struct probe_context *context);
/* Calls VISIT with each device but the loopback, until OUTCOME is no longer "stopped". */
void each_device(void (*visit)(const char *name, struct outcome *outcome), struct outcome *outcome);
/* In the caller's own user namespace. True if capget fails. */
bool may_hold_capability(int capability);

uint64_t proxy_variables_digest(void);
