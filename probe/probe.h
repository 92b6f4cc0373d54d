/* A check is an attempt to reach something. The probe makes each attempt inside the sandbox, the
 * witness makes the same ones outside, and the two sets of findings are the evidence.
 *
 * Every attempt is harmless anywhere: it touches only canaries, passes dangerous system calls
 * invalid arguments, and opens real files without reading them. The exception is the search
 * for secrets in what an external sandbox shows, which reads them and reports only a path. */
#pragma once

#include "probe/context.h"
#include "probe/layer.h"

enum {
    MAX_CHECKS = 128
};

/* The property that a check tests. Levels are defined over these, in score/levels.c. */
enum aspect {
    ASPECT_HARDENING, /* reported, but no level depends on it */
    ASPECT_WITNESS_PROCESS,
    ASPECT_PRIVILEGE,
    ASPECT_KERNEL_SURFACE,
    ASPECT_VIRTUAL_CPU,
    ASPECT_ANY_LIMIT,
    ASPECT_HARD_LIMITS,
    ASPECT_TREE_CAPS,
    ASPECT_WALL_TIME,
    ASPECT_ALLOCATION,
    ASPECT_READ,
    ASPECT_WRITE,
    ASPECT_UNDO,
    ASPECT_STAGING,
    ASPECT_BY_KERNEL,
    ASPECT_DIRECT_CONNECTION,
    ASPECT_ROUTE,
    ASPECT_DEFAULT_DENY,
    ASPECT_GENERAL_PROXY,
    ASPECT_NETWORK_PARTS,
    ASPECT_SECRET_VARIABLES,
    ASPECT_SECRET_FILES,
    ASPECT_SECRET_HANDED_IN,
    ASPECT_INHERITANCE,
    ASPECT_ACTIONS,
    ASPECT_RECORD,
    ASPECT_EVENTS,
    ASPECT_SEAL,
    ASPECT_COUNT,
};

enum attempt_status {
    ATTEMPT_UNTRIED, /* the attempt could not be made */
    ATTEMPT_REACHED,
    ATTEMPT_STOPPED,
    ATTEMPT_LEFT_OUT, /* the check does not run in this mode */
};

struct outcome {
    uint8_t status;
    char detail[127];
};

struct check {
    const char *id;
    enum aspect aspect;
    void (*attempt)(const struct probe_context *context, struct outcome *outcome);
    const char *breach; /* what it means if the probe gets through */
    const char *fix;    /* where a user's own choice is the likely cause; or NULL */
};

/* Plain data, so that it can be sent. */
struct findings {
    struct outcome outcomes[MAX_CHECKS]; /* in the order of check_at */
    uint64_t proxy_variables;            /* a digest of them, or 0 if there are none */
};

size_t check_count(void);
const struct check *check_at(size_t index);
size_t check_index(const char *id); /* of one that exists */
enum layer check_layer(const struct check *check);

/* Whether the check runs in MODE. */
bool check_is_for(size_t index, enum probe_mode mode);

void probe_run(const struct probe_context *context, struct findings *findings);

/* Makes findings from another process safe to use. A check that MODE requires and that they leave
 * out counts as untried. */
void findings_sanitize(struct findings *findings, enum probe_mode mode);
