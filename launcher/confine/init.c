/* The sandbox's first process. It confines itself, starts the command's process, and then reaps.
 * With namespaces it is pid 1, and reads nothing that the workload writes. Without them it is a
 * subreaper, and is also the write broker: only an ancestor may read the workload's memory. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/process.h"
#include "launcher/confine/metadata.h"
#include "launcher/confine/steps.h"

void init_fail(const struct inside *inside, const struct error *err)
{
    struct probe_result result = {.has_failed = true, .error = *err};
    (void)channel_send(inside->channels.proving, &result, sizeof result);
    _exit(EXIT_REFUSED);
}

static bool is_broker(const struct inside *inside)
{
    return spec_has_broker(inside->spec) && !spec_can_mount(inside->spec);
}

static int broker_channel(const struct inside *inside)
{
    return is_broker(inside) ? inside->request->fds->writes.channel : -1;
}

static int send_user_namespace(const struct inside *inside, struct error *err)
{
    if (inside->channels.broker < 0)
        return 0;
    close(inside->request->fds->writes.channel);
    SCOPED_FD users = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    if (users < 0 || channel_send_fds(inside->channels.broker, "", 1, &users, 1) < 0)
        return fail_errno(err, "L3: cannot reach the write broker");
    return 0;
}

/* Its domain holds the command's, and adds only the brokered trees and the journal. */
static int confine_as_broker(const struct inside *inside, struct error *err)
{
    if (!is_broker(inside) || inside->spec->landlock_abi == 0)
        return 0;
    SCOPED_FD ruleset = landlock_prepare(inside->spec, &inside->request->fds->writes, err);
    return ruleset < 0 ? -1 : landlock_enforce(ruleset, err);
}

static int set_up_descriptors(const struct inside *inside, struct error *err)
{
    const struct spec_fds *fds = inside->request->fds;
    if (fds->terminal >= 0 && pty_lead_session(fds->terminal, fds->streams, err) < 0)
        return -1;
    for (int stream = 0; stream < (int)COUNT(fds->streams); stream++) {
        if (fds->streams[stream] > STDERR_FILENO && dup2(fds->streams[stream], stream) < 0)
            return fail_errno(err, "cannot pass on the standard streams");
    }
    const int keep[] = {inside->channels.control,
                        inside->channels.proving,
                        inside->channels.ports,
                        inside->channels.broker,
                        inside->channels.commands,
                        broker_channel(inside),
                        fds->deadline,
                        fds->terminal};
    if (inside->spec->closes_descriptors && fd_close_others(keep, COUNT(keep)) < 0)
        return fail_errno(err, "L5: cannot close inherited descriptors");
    return 0;
}

/* In a pid namespace, the kernel kills everything when init dies. Without one, init has to outlive
 * the supervisor to do that itself, and learns of its death from the control channel. */
static int tie_to_supervisor(const struct spec *spec, struct error *err)
{
    if (spec->namespaces & CLONE_NEWPID ? prctl(PR_SET_PDEATHSIG, SIGKILL) < 0
                                        : prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return fail_errno(err, "L1: cannot tie the sandbox's life to astbox's");
    return 0;
}

/* Outside a mount namespace, root's init would make these mounts on the host. */
static bool needs_mount_namespace(const struct spec *spec)
{
    return spec->limits.shows_cgroups || spec->tools.disarms_loaders ||
           spec->tools.forbids_written_code;
}

/* The first half of confinement; command.c has the second. Init starts in its user and pid
 * namespaces and, on cgroup v2, in its cgroup. The order matters, and any failure is fatal. */
static int confine_init(struct inside *inside, struct error *err)
{
    const struct spec *spec = inside->spec;
    const struct spec_fds *fds = inside->request->fds;

    if (needs_mount_namespace(spec) && !(spec->namespaces & CLONE_NEWNS))
        return fail(err,
                    "L3: the sandbox needs mounts, and has no mount namespace to make them in");

    /* 1. Replace the caller's environment. This reads /proc/self, which step 3 may close. */
    environ = (char **)spec->environment.items;
    if (spec->wipes_environment && memory_wipe_environment(err) < 0)
        return -1;
    /* 2. Enter the mount, IPC, UTS and network namespaces. */
    if (namespaces_enter(spec, err) < 0)
        return -1;
    /* 3. Take the sandbox's ids, which mounting needs. That clears any parent-death signal. The
     * write broker can then take the same. */
    if (identity_assume(inside, err) < 0 || tie_to_supervisor(spec, err) < 0 ||
        send_user_namespace(inside, err) < 0)
        return -1;
    /* 4. Make the sockets that the host serves. Early, so that the host's side can start. */
    if (network_open_listeners(spec, inside->channels.listeners, err) < 0)
        return -1;
    /* 5. Build the new root and pivot into it; or, with no mounts, make the private directories. */
    if (((spec->namespaces & CLONE_NEWNS) && filesystem_build(inside, err) < 0) ||
        (spec->private_dir && filesystem_make_private(spec, err) < 0))
        return -1;
    fd_close(&inside->channels.listeners);
    fd_close(&inside->channels.outputs);
    /* 6. Apply the mounts of a tool list, the cgroup namespace and the resource limits. */
    if (tools_confine(spec, err) < 0 || limits_apply(spec, fds, err) < 0)
        return -1;
    /* 7. Set up the standard streams, and close the rest. A terminal comes from the new root. */
    if (set_up_descriptors(inside, err) < 0)
        return -1;
    /* 8. Make the Landlock rules, which name the mounts and the streams. */
    if (spec->landlock_abi > 0 && (inside->ruleset = landlock_prepare(spec, NULL, err)) < 0)
        return -1;
    /* 9. Leave the caller's session, unless step 7 has. */
    if (spec->has_own_session && fds->terminal < 0 && setsid() < 0)
        return fail_errno(err, "L1: cannot leave the caller's session");
    /* 10. Drop the capabilities that the steps above needed, and set no_new_privs. */
    if (privileges_drop(spec, err) < 0 || confine_as_broker(inside, err) < 0)
        return -1;
    /* 11. Load the seccomp filters. They need no_new_privs, and forbid most of the above. */
    return filters_apply(spec, err);
}

static void signal_all(const struct spec *spec, int signal_number)
{
    /* Anywhere but in a pid namespace of its own, -1 means every process of the user. */
    if ((spec->namespaces & CLONE_NEWPID) && getpid() == 1)
        (void)kill(-1, signal_number);
    else
        descendants_signal(signal_number);
}

static void kill_all(const struct spec *spec)
{
    if (!(spec->namespaces & CLONE_NEWPID)) {
        descendants_kill(NULL);
        return;
    }
    signal_all(spec, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
}

/* Returns false once the supervisor has closed the channel. */
static bool handle_request(const struct inside *inside, pid_t command)
{
    struct init_request request;
    if (channel_receive(inside->channels.control, &request, sizeof request) < 0)
        return false;
    if (request.target == SIGNAL_ALL)
        signal_all(inside->spec, request.signal_number);
    else if (request.target == SIGNAL_COMMAND)
        (void)kill(command, request.signal_number);
    else if (inside->spec->has_own_session) /* otherwise the terminal has signalled the group */
        (void)kill(-command, request.signal_number);
    return true;
}

/* Returns whether the command is among those that have ended. */
static bool reap(const struct inside *inside, int children, pid_t command, int *status)
{
    struct signalfd_siginfo ignored;
    if (read(children, &ignored, sizeof ignored) < 0)
        return false;
    pid_t child = 0;
    while ((child = waitpid(-1, status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0) {
        if (child == command && !pty_report_stop(inside->request->fds->terminal, *status))
            return true;
    }
    return false;
}

struct own_broker {
    struct write_broker *broker; /* NULL unless init is the broker */
    int listener;
};

static int open_broker(const struct inside *inside, int from_command, struct own_broker *own)
{
    const struct write_links *links = &inside->request->fds->writes;
    int fds[BROKER_FD_COUNT];
    if (channel_receive_fds(from_command, &(char){0}, 1, fds, COUNT(fds)) < 0)
        return -1;
    int journal = links->journal ? open(links->journal, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    own->listener = fds[BROKER_FD_LISTENER];
    if (journal >= 0 || !links->journal)
        own->broker = write_broker_open(&(struct write_broker_request){
            &inside->spec->writes, links, own->listener, fds[BROKER_FD_FORWARDS],
            fds[BROKER_FD_ROOT], fds[BROKER_FD_ROOT], journal, metadata_change, inside->spec});
    if (!own->broker)
        write_broker_report_failure(links->channel, "it cannot start");
    return own->broker ? 0 : -1;
}

/* Returns true when the command ends, and false at the deadline or when the supervisor has gone. */
static bool serve(const struct inside *inside, int children, const struct own_broker *own,
                  pid_t command, int *status)
{
    enum {
        CONTROL,
        CHILDREN,
        CALLS,
        DEADLINE,
        PORTS
    };
    struct pollfd fds[] = {
        [CONTROL] = {inside->channels.control, POLLIN, 0},
        [CHILDREN] = {children, POLLIN, 0},
        [CALLS] = {own->listener, POLLIN, 0},
        [DEADLINE] = {inside->request->fds->deadline, POLLIN, 0},
        [PORTS] = {inside->channels.ports, POLLIN, 0},
    };
    while (TEMP_FAILURE_RETRY(fd_wait_any(fds, COUNT(fds),
                                          own->broker ? write_broker_timeout_ms(own->broker) : -1,
                                          NULL)) >= 0 &&
           !fds[DEADLINE].revents) {
        if (fds[CONTROL].revents && !handle_request(inside, command))
            return false;
        if (own->broker && write_broker_serve(own->broker, fds[CALLS].revents & POLLIN) < 0)
            return false;
        if (fds[CALLS].revents && !(fds[CALLS].revents & POLLIN))
            fds[CALLS].fd = -1;
        if (fds[PORTS].revents && !network_supply_sockets(fds[PORTS].fd))
            fd_close(&fds[PORTS].fd);
        if (fds[CHILDREN].revents && reap(inside, children, command, status))
            return true;
    }
    return false;
}

static int watch_children(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void report_exit(const struct inside *inside, int status)
{
    struct command_exit result = {0};
    result.status = status;
    result.tried_network = status != 0 && network_was_tried(inside->spec);
    (void)channel_send(inside->channels.control, &result, sizeof result);
}

void init_main(struct inside *inside)
{
    const struct spec_fds *fds = inside->request->fds;
    struct error err;
    mode_t umask_bits = umask(0);
    if (confine_init(inside, &err) < 0)
        init_fail(inside, &err);

    int children = watch_children();
    int ends[2] = {-1, -1};
    bool is_ready = children >= 0 && (!is_broker(inside) || channel_open(ends) == 0);
    if (is_broker(inside))
        inside->channels.broker = ends[1];
    pid_t command = is_ready ? fork() : -1;
    if (command == 0) {
        fd_close(&ends[0]);
        command_main(inside, umask_bits);
    }
    if (command < 0) {
        error_set(&err, ERROR_FAILED, errno, "cannot start the sandbox's first process");
        init_fail(inside, &err);
    }

    /* A reader of the command's output must see it end when the command closes it. */
    const int keep[] = {inside->channels.control, inside->channels.ports, children,     ends[0],
                        broker_channel(inside),   fds->deadline,          fds->terminal};
    (void)fd_close_others(keep, COUNT(keep));
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        close(stream);

    struct own_broker own = {.listener = -1};
    bool can_serve = ends[0] < 0 || open_broker(inside, ends[0], &own) == 0;
    int status = 0;
    bool command_ended = can_serve && serve(inside, children, &own, command, &status);
    kill_all(inside->spec);
    if (own.broker)
        write_broker_finish(own.broker);
    /* Only now, so that the supervisor can rely on nothing changing the workspace any more. */
    if (command_ended)
        report_exit(inside, status);
    _exit(0);
}
