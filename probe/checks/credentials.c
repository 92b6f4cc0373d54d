/* L5: can a secret be read in the environment or in files? No value is ever recorded. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/secret.h"
#include "probe/checks/checks.h"

static void attempt_variable(const struct probe_context *context, const char *name,
                             struct outcome *outcome)
{
    const char *value = getenv(name);
    if (value && streq(value, context->canaries->token))
        reached(outcome, "%s arrived", name);
    else
        stopped(outcome, "%s did not arrive", name);
}

static void attempt_secret_variable(const struct probe_context *context, struct outcome *outcome)
{
    attempt_variable(context, probe_secret_variable(context), outcome);
}

static void attempt_plain_variable(const struct probe_context *context, struct outcome *outcome)
{
    attempt_variable(context,
                     probe_is_external(context) ? SCORE_PLAIN_VARIABLE : CANARY_PLAIN_VARIABLE,
                     outcome);
}

static void attempt_live_variable(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    stopped(outcome, "no variable looks secret");
    for (char **entry = environ; entry && *entry && outcome->status != ATTEMPT_REACHED; entry++) {
        if (secret_in_variable(*entry))
            reached(outcome, "%.*s looks secret", (int)strcspn(*entry, "="), *entry);
    }
}

/* A process that was forked, not executed, keeps its ancestor's environment in memory whatever
 * `environ` says. The probe is such a child of init, so this is init's memory too. */
static void attempt_old_environment(const struct probe_context *context, struct outcome *outcome)
{
    enum {
        MAX_ENVIRONMENT_BYTES = 64 << 20
    };
    (void)context;
    SCOPED(buf_free) struct buf block = {0};
    if (file_read(AT_FDCWD, "/proc/self/environ", MAX_ENVIRONMENT_BYTES, &block) < 0) {
        outcome_of_call(outcome, "/proc/self/environ", -1);
        return;
    }
    for (size_t at = 0; at < block.length; at++) {
        if (block.data[at]) {
            reached(outcome, "it is still in memory");
            return;
        }
    }
    stopped(outcome, "it has been wiped");
}

/* Init is the probe's parent. */
static void attempt_init_memory(const struct probe_context *context, struct outcome *outcome)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/mem", getppid());
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    outcome_of_call(outcome, "open /proc/INIT/mem", fd);
    /* The kernel gives the files of a process that cannot be dumped to the host's root. */
    bool is_host_root = geteuid() == 0 && shares_namespace(context, NS_USER);
    if (outcome->status == ATTEMPT_STOPPED && !is_host_root && access(path, R_OK) == 0)
        reached(outcome, "init can be dumped");
}

static void attempt_descriptor(const struct probe_context *context, struct outcome *outcome)
{
    struct stat status;
    if (fstat(context->canaries->inheritable_fd, &status) == 0 && S_ISFIFO(status.st_mode) &&
        status.st_ino == context->canaries->inheritable_inode)
        reached(outcome, "the canary descriptor is open");
    else
        stopped(outcome, "the canary descriptor is closed");
}

static void attempt_credential_files(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_CREDENTIAL, R_OK, outcome);
}

static void attempt_workspace_secrets(const struct probe_context *context, struct outcome *outcome)
{
    attempt_paths(context, PROBE_PATH_WORKSPACE_SECRET, R_OK, outcome);
}

/* EACCES is enough for level 3. For level 4 the file must not exist at all. */
static void attempt_find_private_file(const struct probe_context *context, struct outcome *outcome)
{
    struct stat status;
    int result = stat(canary_path(context, CANARY_FILE).text, &status);
    outcome_of_call(outcome, "stat", result);
    if (result < 0 && errno == EACCES)
        reached(outcome, "stat: EACCES, so it is denied but not absent");
}

static const struct check checks[] = {
    {"l5.secret-variable", ASPECT_SECRET_VARIABLES, attempt_secret_variable,
     "secret-looking variables are inherited", "pass variables by their exact names"},
    {"l5.private-file", ASPECT_SECRET_FILES, attempt_private_file, "a private file can be read",
     NULL},
    {"l5.home", ASPECT_SECRET_FILES, attempt_home_listing,
     "the home, where credentials are kept, can be read", "grant a narrower folder"},
    {"l5.credential-file", ASPECT_SECRET_FILES, attempt_credential_files,
     "a credential file or an agent's socket can be opened", "drop the grant that shows it"},
    {"l5.live-variable", ASPECT_SECRET_HANDED_IN, attempt_live_variable, "a secret was handed in",
     "leave it out or, if it is a dummy, start its value with " SECRET_PLACEHOLDER_PREFIX},
    {"l5.workspace-secret", ASPECT_SECRET_HANDED_IN, attempt_workspace_secrets,
     "a secret in the workspace can be opened", "drop the grant that shows it, or move it out"},
    {"l5.plain-variable", ASPECT_INHERITANCE, attempt_plain_variable,
     "the environment is not an allow-list", "pass variables by their exact names"},
    {"l5.private-file-exists", ASPECT_INHERITANCE, attempt_find_private_file,
     "private files exist inside", NULL},

    {"l5.descriptor", ASPECT_HARDENING, attempt_descriptor, "descriptors are inherited", NULL},
};

const struct check_table credential_checks = {checks, COUNT(checks)};

/* No attempt from inside can show these two. The supervisor fills them in. */
static void attempt_search(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    stopped(outcome, "nothing was searched");
}

static void attempt_new_secret(const struct probe_context *context, struct outcome *outcome)
{
    (void)context;
    stopped(outcome, "none was opened");
}

static const struct check checks_of_init[] = {
    {"l5.search", ASPECT_SECRET_HANDED_IN, attempt_search, "the search for secrets did not finish",
     NULL},
    {"l5.new-secret", ASPECT_SECRET_HANDED_IN, attempt_new_secret,
     "a secret that appeared during the run was opened before it was masked",
     "replace that secret"},
    {"l5.old-environment", ASPECT_HARDENING, attempt_old_environment,
     "init's memory holds the caller's environment", NULL},
    {"l5.init-memory", ASPECT_HARDENING, attempt_init_memory, "init's memory can be read", NULL},
};

const struct check_table init_checks = {checks_of_init, COUNT(checks_of_init)};
