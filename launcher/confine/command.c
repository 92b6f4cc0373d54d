/* The process that is first the probe and then the command, so that the command gets exactly the
 * confinement that was measured. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/confine/exec_server.h"
#include "launcher/confine/steps.h"

/* The workload must not keep the listener, or it could answer its own calls. The broker, if there
 * is one, reads it, and passes on the calls that are the supervisor's. */
static int give_listener_away(const struct inside *inside, int listener, struct error *err)
{
    bool has_broker = inside->channels.broker >= 0;
    bool has_both = has_broker && supervisor_serves_traps(inside->spec);
    int ends[2] = {-1, -1};
    if (has_both && channel_open(ends) < 0)
        return fail_errno(err, "L7: cannot open a channel");
    SCOPED_FD supervisors = ends[0];
    SCOPED_FD brokers = ends[1];
    SCOPED_FD root = has_broker ? open("/", O_PATH | O_CLOEXEC) : -1;
    SCOPED_FD mounts = !has_broker ? -1
                       : spec_can_mount(inside->spec)
                           ? open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)
                           : dup(root);
    const int fds[BROKER_FD_COUNT] = {[BROKER_FD_MOUNTS] = mounts,
                                      [BROKER_FD_LISTENER] = listener,
                                      [BROKER_FD_ROOT] = root,
                                      [BROKER_FD_FORWARDS] = brokers};
    if (has_broker && (root < 0 || channel_send_fds(inside->channels.broker, "", 1, fds,
                                                    COUNT(fds) - !has_both) < 0))
        return fail_errno(err, "L3: cannot reach the write broker");
    if (supervisor_serves_traps(inside->spec) &&
        channel_send_fds(inside->channels.proving, "", 1, (int[]){listener, supervisors},
                         has_both ? 2 : 1) < 0)
        return fail_errno(err, "L7: cannot reach the supervisor");
    return 0;
}

/* The kernel allows one listener. If that is taken, a staged run does without. */
static int trap_calls(const struct inside *inside, struct error *err)
{
    SCOPED_FD listener = filters_listen(inside->spec, err);
    if (listener < 0)
        return inside->spec->traps == TRAP_RENAMES && err->code == EBUSY ? 0 : -1;
    return give_listener_away(inside, listener, err);
}

/* The second half of confinement, after init.c's: what must not apply to init itself. */
static int confine_command(const struct inside *inside, struct error *err)
{
    const struct spec *spec = inside->spec;
    const struct spec_fds *fds = inside->request->fds;

    /* 12. Become dumpable again, as the process will be after exec. */
    if (prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0)
        return fail_errno(err, "cannot make the command's process dumpable");
    /* 13. Leave init's process group, so that a signal to the command's group misses init. */
    if (spec->has_own_session &&
        (fds->terminal >= 0 ? pty_join_session(fds->streams) : setsid()) < 0)
        return fail_errno(err, "L1: cannot give the command its own session");
    /* 14. Enter the start directory, which lies inside the new root. */
    if (chdir(spec->start_dir) < 0)
        return fail_errno(err, "L3: cannot enter %s", spec->start_dir);
    /* 15. Load the filter that traps calls, and give its listener away. */
    if (spec->traps && trap_calls(inside, err) < 0)
        return -1;
    close(inside->channels.broker);
    /* 16. Enforce Landlock. Init stays outside this domain, and so out of the workload's reach. */
    return spec->landlock_abi > 0 ? landlock_enforce(inside->ruleset, err) : 0;
}

/* The descriptors are opened only now, as the probe would count them as leaked. */
static int send_result(const struct inside *inside, const struct probe_result *result,
                       struct error *err)
{
    bool has_mounts = inside->spec->namespaces & CLONE_NEWNS;
    SCOPED_FD root = open("/", O_PATH | O_CLOEXEC);
    SCOPED_FD mounts =
        root >= 0 && has_mounts ? open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC) : -1;
    if (root < 0 || (has_mounts && mounts < 0))
        return fail_errno(err, "cannot open the sandbox's root");
    const int fds[RESULT_FD_COUNT] = {[RESULT_FD_ROOT] = root, [RESULT_FD_MOUNTS] = mounts};
    if (channel_send_fds(inside->channels.proving, result, sizeof *result, fds,
                         has_mounts ? 2 : 1) < 0)
        return fail_errno(err, "the probe cannot report");
    return 0;
}

static int run_probe(const struct inside *inside, struct canaries *canaries, struct error *err)
{
    SCOPED_FD handle = -1;
    if (channel_receive_fds(inside->channels.proving, canaries, sizeof *canaries, &handle, 1) < 0)
        return fail_errno(err, "the probe was not told where the canaries are");
    struct probe_result result = {0};
    probe_run(&(struct probe_context){canaries, inside->request->probe_paths, handle,
                                      .is_witness = false},
              &result.findings);
    if (send_result(inside, &result, err) < 0)
        return -1;

    /* The command gets no canary, even one that the sandbox let in. */
    (void)unsetenv(CANARY_SECRET_VARIABLE);
    (void)unsetenv(CANARY_PLAIN_VARIABLE);
    if (!inside->spec->closes_descriptors)
        close(canaries->inheritable_fd);
    return 0;
}

void command_main(const struct inside *inside, mode_t umask_bits)
{
    const struct sandbox_request *request = inside->request;
    struct error err;
    struct canaries canaries;
    struct claim_ring *claims = request->fds->writes.claims;
    close(inside->channels.control);
    if (!spec_can_mount(inside->spec))
        close(request->fds->writes.channel);
    claim_ring_free(&claims);
    if (confine_command(inside, &err) < 0 || run_probe(inside, &canaries, &err) < 0)
        init_fail(inside, &err);

    if (inside->spec->has_exec_server && !inside->spec->is_session)
        exec_server_fork(inside, umask_bits);

    /* It waits even with no command, as the witness may want to check what the probe left. */
    int received = channel_receive(inside->channels.proving, &(char){0}, 1);
    if (received < 0 && errno != EPIPE)
        request->print("cannot wait for the verdict: %s", strerror(errno));
    if (received < 0 || !request->command)
        _exit(EXIT_REFUSED);
    probe_remove_write(&canaries);
    umask(umask_bits);
    if (inside->spec->is_session)
        exec_server_main(inside);
    sigprocmask(SIG_SETMASK, request->signal_mask, NULL);
    command_execute(request, request->command);
}

void command_execute(const struct sandbox_request *request, char *const *words)
{
    execvp(words[0], words);
    if (errno != ENOENT && errno != ENOTDIR) {
        bool is_unlisted = errno == EACCES && request->spec->tools.is_enforced;
        request->print("cannot run %s: %s%s", words[0], strerror(errno),
                       is_unlisted ? "; only listed tools can start, and --tool adds one" : "");
        _exit(EXIT_NOT_EXECUTABLE);
    }
    request->print(
        "%s: not found in the sandbox; 'astbox plan' shows what is there, and --read adds to it",
        words[0]);
    _exit(EXIT_NOT_FOUND);
}
