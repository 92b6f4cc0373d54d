#include "launcher/confine/exec_server.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"

enum {
    MAX_DRAINS = 256
};

struct drain {
    struct loop *loop;
    struct watch watch; /* inactive while the slot is free */
};

struct exec_server {
    struct exec_defaults defaults;
    int supervisor;
    struct loop loop;
    struct drain drains[MAX_DRAINS];
};

/* No handler or SIG_IGN of astbox's caller is to reach a command. The server and the shims block
 * every signal that can be blocked, and the kernel reaps the shims. */
static int reset_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0)
        return -1;
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        (void)signal(signal_number, signal_number == SIGCHLD ? SIG_IGN : SIG_DFL);
    return 0;
}

/* A reader of the run's output must see it end. But the numbers stay taken, or a command's streams
 * would arrive on them. */
static int replace_streams(void)
{
    close(STDIN_FILENO);
    if (open("/dev/null", O_RDONLY) != STDIN_FILENO || dup2(STDIN_FILENO, STDOUT_FILENO) < 0)
        return -1;
    return dup2(STDIN_FILENO, STDERR_FILENO);
}

/* The caller's environment is wiped whatever the spec says. A command starts as a copy of this
 * process, and if its exec is trapped it has to be dumpable for a moment before that. */
static int set_up(struct exec_server *server, struct error *err)
{
    if (!server->defaults.request->spec->wipes_environment && memory_wipe_environment(err) < 0)
        return -1;
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || reset_signals() < 0 ||
        (getpgrp() != getpid() && setpgid(0, 0) < 0))
        return fail_errno(err, "cannot protect the exec server");
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        if (getrlimit(resource, &server->defaults.limits[resource]) < 0)
            return fail_errno(err, "cannot read the sandbox's limits");
    }
    if (fd_close_others(&server->supervisor, 1) < 0 || replace_streams() < 0)
        return fail_errno(err, "cannot close the exec server's descriptors");
    return loop_step(&server->loop, 0, err); /* so that a loop that cannot open is reported */
}

static void fork_shim(const struct exec_server *server, unsigned terminal_streams, const int *fds)
{
    pid_t shim = fork();
    if (shim == 0)
        exec_shim_main(&server->defaults, fds[0], terminal_streams, fds + 1);
    if (shim > 0)
        return;
    struct exec_status status = {.event.kind = JOB_REFUSED};
    error_set(&status.event.error, ERROR_FAILED, errno,
              "the sandbox has no room for another process");
    (void)channel_send(fds[0], &status, sizeof status);
}

/* A background process would die of SIGPIPE if nobody read what it writes. Done here, the reading
 * counts against the sandbox's own limits. */
static void discard_output(void *data, uint32_t events)
{
    struct drain *drain = data;
    char bytes[16384];
    int pipe = drain->watch.fd;
    (void)events;
    ssize_t length = read(pipe, bytes, sizeof bytes);
    if (length == 0 || (length < 0 && errno != EAGAIN))
        loop_close_fd(drain->loop, &drain->watch, &pipe);
}

static void add_drain(struct exec_server *server, int *pipe)
{
    array_each(drain, server->drains) {
        if (drain->watch.is_active)
            continue;
        *drain = (struct drain){&server->loop, {.handle = discard_output, .data = drain}};
        loop_watch(&server->loop, &drain->watch, fd_take(pipe), EPOLLIN);
        return;
    }
}

static void handle_message(void *data, uint32_t events)
{
    struct exec_server *server = data;
    struct exec_message message;
    int fds[1 + EXEC_FD_COUNT];
    (void)events;
    if (channel_receive_fds(server->supervisor, &message, sizeof message, fds, COUNT(fds)) < 0)
        _exit(0);
    if (message.kind == EXEC_START)
        fork_shim(server, message.terminal_streams, fds);
    else
        add_drain(server, &fds[0]);
    array_each(fd, fds)
        fd_close(fd);
}

void exec_server_main(const struct inside *inside)
{
    struct exec_server server = {{.request = inside->request},
                                 .supervisor = inside->channels.commands};
    struct exec_status hello = {0};
    hello.is_hello = set_up(&server, &hello.event.error) == 0;
    if (channel_send(server.supervisor, &hello, sizeof hello) < 0 || !hello.is_hello)
        _exit(EXIT_REFUSED);

    struct watch watch = {.handle = handle_message, .data = &server};
    loop_watch(&server.loop, &watch, server.supervisor, EPOLLIN);
    while (loop_step(&server.loop, -1, &(struct error){0}) == 0)
        continue;
    _exit(EXIT_REFUSED);
}

/* As init's child and in a session of its own, it is not among the command's children, and misses
 * the signals of the command's group and terminal. The command is not let go until its hello. */
void exec_server_fork(const struct inside *inside, mode_t umask_bits)
{
    if (syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) != 0) {
        close(inside->channels.commands);
        return;
    }
    (void)prctl(PR_SET_NAME, "astbox-server");
    (void)setsid();
    umask(umask_bits);
    exec_server_main(inside);
}
