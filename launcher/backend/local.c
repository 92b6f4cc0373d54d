#include "launcher/backend/local.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/process.h"
#include "launcher/backend/calls/calls.h"
#include "launcher/backend/freezer.h"
#include "launcher/confine/steps.h"

static const struct init_channels no_channels = {-1, -1, -1, -1, -1, -1, -1};

static void close_channels(struct init_channels *channels)
{
    fd_close(&channels->broker);
    fd_close(&channels->commands);
    fd_close(&channels->listeners);
    fd_close(&channels->outputs);
    fd_close(&channels->ports);
    fd_close(&channels->proving);
    fd_close(&channels->control);
}

static int open_channel(int *outer, int *inner)
{
    int ends[2];
    if (channel_open(ends) < 0)
        return -1;
    *outer = ends[0];
    *inner = ends[1];
    return 0;
}

static int open_channels(const struct spec *spec, struct init_channels *outer,
                         struct init_channels *inner, struct error *err)
{
    bool has_outputs =
        spec_has_certificates(spec) || (spec->is_staged && spec->limits.scratch_bytes > 0);
    bool has_own_broker = spec_has_broker(spec) && spec_can_mount(spec);
    if (open_channel(&outer->control, &inner->control) < 0 ||
        open_channel(&outer->proving, &inner->proving) < 0 ||
        (spec->listeners.count > 0 && open_channel(&outer->listeners, &inner->listeners) < 0) ||
        (has_own_broker && open_channel(&outer->broker, &inner->broker) < 0) ||
        (spec->has_exec_server && (open_channel(&outer->commands, &inner->commands) < 0 ||
                                   local_ask_for_senders(outer->commands) < 0)) ||
        (has_outputs && open_channel(&outer->outputs, &inner->outputs) < 0) ||
        (spec->accepts_connections && open_channel(&outer->ports, &inner->ports) < 0))
        return fail_errno(err, "cannot open a channel to the sandbox");
    return 0;
}

static pid_t clone_into_cgroup(const char *dir, unsigned flags)
{
    SCOPED_FD group = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct clone_args arguments = {
        .flags = flags | CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)group};
    return group < 0 ? -1 : (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

/* As fork. The supervisor waits for it, so it makes only the namespaces that cannot come later.
 * Moving a process on cgroup v2 waits for every CPU, which takes milliseconds. So that is done only
 * where clone3 fails, as under a container's filter. */
static pid_t clone_init(const struct inside *inside)
{
    const struct spec_fds *fds = inside->request->fds;
    unsigned flags = inside->spec->namespaces & (CLONE_NEWUSER | CLONE_NEWPID);
    pid_t init = cgroups_are_v2(fds) ? clone_into_cgroup(fds->cgroups.items[0].dir, flags) : -1;
    if (init >= 0)
        return init;
    init = (pid_t)syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
    struct error err;
    if (init == 0 && cgroups_are_v2(fds) && limits_join_cgroups(fds, &err) < 0)
        init_fail(inside, &err);
    return init;
}

/* The scheduler often leaves a new process on its parent's CPU while another is idle, and a launch
 * is over before it balances them. So the supervisor moves, and then restores its affinity. Init is
 * not moved, as the command could inherit the narrowed affinity. */
static void leave_cpu_to(pid_t init)
{
    SCOPED_FD process = process_open(init);
    int current = sched_getcpu();
    cpu_set_t allowed;
    if (current < 0 || process_last_cpu(process) != current ||
        sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(current, &others);
    if (CPU_COUNT(&others) > 0 && sched_setaffinity(0, sizeof others, &others) == 0)
        (void)sched_setaffinity(0, sizeof allowed, &allowed);
}

/* Takes the seccomp listener if that is the next message, and returns whether it was. */
static bool receive_listener(struct local_sandbox *local)
{
    char message[2];
    int fds[2];
    if (!supervisor_serves_traps(local->request.spec) || local->calls ||
        recv(local->channels.proving, message, sizeof message, MSG_PEEK | MSG_DONTWAIT) != 1 ||
        channel_receive_fds(local->channels.proving, message, 1, fds, COUNT(fds)) < 0)
        return false;
    local->calls = calls_open(&local->request, fds[0], fds[1]);
    return true;
}

static int receive_probe_result(struct local_sandbox *local, struct error *err)
{
    struct probe_result result;
    int fds[RESULT_FD_COUNT];
    if (channel_receive_fds(local->channels.proving, &result, sizeof result, fds, COUNT(fds)) < 0)
        return fail_errno(err, "the sandbox ended before the probe could report");
    local->root = fds[RESULT_FD_ROOT];
    local->mounts = fds[RESULT_FD_MOUNTS];
    if (result.has_failed) {
        result.error.text[sizeof result.error.text - 1] = '\0';
        return fail(err, "%s", result.error.text);
    }
    /* The kernel drops the descriptors that a process has no room for. */
    errno = EMFILE;
    if (local->root < 0 || (local->mounts < 0 && (local->request.spec->namespaces & CLONE_NEWNS)))
        return fail_errno(err, "cannot open the sandbox's root");
    local->base.findings = result.findings;
    local->base.has_probed = true;
    return 0;
}

static void handle_proving(void *data, uint32_t events)
{
    (void)events;
    struct local_sandbox *local = data;
    struct loop *loop = local->request.loop;
    if (receive_listener(local))
        return;
    loop_watch(loop, &local->proving_watch, -1, 0);
    struct error err;
    if (receive_probe_result(local, &err) < 0) {
        loop_fail(loop, &err);
        return;
    }
    /* Only now, so that the error of an init that failed is read before its exit is seen. */
    loop_watch(loop, &local->control_watch, local->channels.control, EPOLLIN);
}

static void handle_control(void *data, uint32_t events)
{
    (void)events;
    struct local_sandbox *local = data;
    struct command_exit result = {0};
    loop_watch(local->request.loop, &local->control_watch, -1, 0);
    local->base.has_ended = true;
    if (channel_receive(local->channels.control, &result, sizeof result) < 0)
        return;
    local->base.command_ended = true;
    local->base.status = result.status;
    local->base.tried_network = result.tried_network;
}

struct local_sandbox *local_new(const struct backend *backend,
                                const struct sandbox_request *request)
{
    struct local_sandbox *local = pool_alloc(request->pool, sizeof *local);
    local->base.backend = backend;
    local->request = *request;
    local->channels = no_channels;
    local->control_watch = (struct watch){.handle = handle_control, .data = local};
    local->proving_watch = (struct watch){.handle = handle_proving, .data = local};
    local->root = local->mounts = local->stage_tree = local->cache_tree = -1;
    array_each(output, local->outputs)
        *output = -1;
    size_t count = local->tree_count = request->spec->mounts.count;
    local->trees = pool_alloc(request->pool, count * sizeof *local->trees);
    local->broker_trees = pool_alloc(request->pool, count * sizeof *local->broker_trees);
    for (size_t i = 0; i < count; i++)
        local->trees[i] = local->broker_trees[i] = -1;
    return local;
}

int local_start_init(struct local_sandbox *local, struct error *err)
{
    struct inside inside = {
        .request = &local->request,
        .spec = local->request.spec,
        .channels = no_channels,
        .trees = local->trees,
        .stage_tree = local->stage_tree,
        .cache_tree = local->cache_tree,
        .ruleset = -1,
    };
    int result = open_channels(inside.spec, &local->channels, &inside.channels, err);
    pid_t init = result < 0 ? -1 : clone_init(&inside);
    if (init == 0) {
        close_channels(&local->channels);
        init_main(&inside);
    }
    if (result == 0 && init < 0)
        result = fail_errno(err, "L1: cannot make the sandbox's namespaces");
    close_channels(&inside.channels);
    if (result < 0)
        return -1;
    local->init = init;
    leave_cpu_to(init);
    loop_watch(local->request.loop, &local->proving_watch, local->channels.proving, EPOLLIN);
    return 0;
}

void local_explain(struct sandbox *sandbox, struct error *err)
{
    struct local_sandbox *local = local_of(sandbox);
    if (!local->proving_watch.is_active)
        return;
    (void)receive_listener(local);
    if (!fd_wait(local->channels.proving, POLLIN, 0))
        return;
    loop_watch(local->request.loop, &local->proving_watch, -1, 0);
    (void)receive_probe_result(local, err);
}

int local_probe(struct sandbox *sandbox, const struct canaries *canaries, int handle)
{
    return channel_send_fds(local_of(sandbox)->channels.proving, canaries, sizeof *canaries,
                            &handle, handle >= 0);
}

/* A run does not depend on its exec server, but the workload must not find that half set up. */
int local_exec(struct sandbox *sandbox)
{
    struct local_sandbox *local = local_of(sandbox);
    if (local->channels.commands >= 0 && local_await_exec_server(local, &(struct error){0}) < 0)
        fd_close(&local->channels.commands);
    return channel_send(local->channels.proving, "", 1);
}

int local_listen(struct sandbox *sandbox)
{
    int fd = -1;
    int channel = local_of(sandbox)->channels.listeners;
    return channel_receive_all(channel, &(char){0}, 1, &fd, 1) < 0 ? -1 : fd;
}

int local_connect(struct sandbox *sandbox)
{
    errno = ENOTCONN;
    return fd_take(&local_of(sandbox)->channels.ports);
}

int local_take_output(struct sandbox *sandbox, enum sandbox_output output)
{
    struct local_sandbox *local = local_of(sandbox);
    while (local->outputs[output] < 0) {
        enum sandbox_output next = 0;
        SCOPED_FD fd = -1;
        if (channel_receive_all(local->channels.outputs, &next, sizeof next, &fd, 1) < 0)
            return -1;
        if ((unsigned)next < OUTPUT_COUNT && local->outputs[next] < 0)
            local->outputs[next] = fd_take(&fd);
    }
    return fd_take(&local->outputs[output]);
}

int local_open_path(struct sandbox *sandbox, const char *path, int flags)
{
    int root = local_of(sandbox)->root;
    errno = ESRCH;
    return root < 0 ? -1 : fd_open_beneath(root, path, flags);
}

/* If init is gone, the supervisor learns of it by reading. */
void local_signal(struct sandbox *sandbox, enum signal_target target, int signal_number)
{
    const struct local_sandbox *local = local_of(sandbox);
    if (local->init <= 0)
        return;
    struct init_request request = {target, signal_number};
    (void)channel_send(local->channels.control, &request, sizeof request);
    if (target == SIGNAL_ALL && signal_number == SIGKILL)
        (void)kill(local->init, SIGCONT);
}

int local_freeze(struct sandbox *sandbox, int timeout_ms, int64_t *still_ns, bool *is_held,
                 struct error *err)
{
    struct local_sandbox *local = local_of(sandbox);
    *is_held = false;
    if (local->init <= 0)
        return fail(err, "the sandbox has ended");
    if (!local->freezer)
        local->freezer = freezer_start(local->init, local_exec_server(local), err);
    *is_held = local->freezer != NULL;
    return local->freezer ? freezer_await(local->freezer, timeout_ms, still_ns, err) : -1;
}

void local_thaw(struct sandbox *sandbox)
{
    freezer_release(&local_of(sandbox)->freezer);
}

void local_close_trees(struct local_sandbox *local)
{
    for (size_t i = 0; i < local->tree_count; i++) {
        fd_close(&local->trees[i]);
        fd_close(&local->broker_trees[i]);
    }
    fd_close(&local->stage_tree);
    fd_close(&local->cache_tree);
}

/* Init is told by the closing of its channel, as without a pid namespace it must do the killing
 * itself. But one that is still building may be stuck, and is killed. The freezer goes last, so
 * that what it holds never runs again. */
void local_destroy(struct sandbox *sandbox)
{
    struct local_sandbox *local = local_of(sandbox);
    if (sandbox->is_destroyed)
        return;
    loop_watch(local->request.loop, &local->proving_watch, -1, 0);
    loop_watch(local->request.loop, &local->control_watch, -1, 0);
    /* Closing alone would go unseen while another process has a copy of this end. */
    if (local->init > 0)
        (void)shutdown(local->channels.control, SHUT_RDWR);
    close_channels(&local->channels);
    calls_close(&local->calls);
    local_close_trees(local);
    array_each(output, local->outputs)
        fd_close(output);
    fd_close(&local->root);
    fd_close(&local->mounts);
    if (local->init > 0) {
        (void)kill(local->init, sandbox->has_probed ? SIGCONT : SIGKILL);
        (void)TEMP_FAILURE_RETRY(wait4(local->init, &local->init_status, 0, &sandbox->usage));
    }
    local->init = 0;
    freezer_release(&local->freezer);
    sandbox->has_ended = sandbox->is_destroyed = true;
}
