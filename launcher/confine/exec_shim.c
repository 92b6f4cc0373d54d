#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/confine/exec_server.h"

struct shim {
    const struct sandbox_request *request;
    int supervisor;
    int streams[3]; /* descriptors, or STREAM_TERMINAL */
    int terminal;   /* the channel of terminal.h, or -1 */
    int children;   /* a signalfd for SIGCHLD */
    pid_t command;  /* 0 once it has ended */
};

static void send_event(const struct shim *shim, enum job_event_kind kind, int status)
{
    struct exec_status message = {.event = {.kind = kind, .status = status}};
    (void)channel_send(shim->supervisor, &message, sizeof message);
}

/* Any process of the same user can change another's limits, and so the exec server's. */
static int restore_limits(const struct exec_defaults *defaults, struct error *err)
{
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        if (setrlimit(resource, &defaults->limits[resource]) == 0)
            continue;
        if (errno != EPERM)
            return fail_errno(err, "cannot set the command's limits");
        return fail(err, "something in the sandbox has lowered the hard limits that commands "
                         "start with; start another");
    }
    return 0;
}

static int set_variables(const strings *variables)
{
    list_each(variable, *variables) {
        if (putenv((char *)*variable) != 0)
            return -1;
    }
    return 0;
}

/* As for `run`, the variables that lead to the exits override all others. */
static int apply_request(struct pool *pool, const struct spec *spec,
                         const struct exec_request *request, struct error *err)
{
    if (chdir(spec->start_dir) < 0 && !(request->dir && request->dir[0] == '/'))
        return fail_errno(err, "cannot enter %s", spec->start_dir);
    if (request->dir && chdir(request->dir) < 0)
        return fail_errno(err, "--workdir: cannot enter %.256s", request->dir);
    char *dir = request->dir ? getcwd(NULL, 0) : NULL;
    char *entry = dir ? pool_format(pool, "PWD=%s", dir) : NULL;
    free(dir);
    if ((entry && putenv(entry) != 0) || set_variables(&request->variables) < 0 ||
        set_variables(&spec->fixed_variables) < 0)
        return fail_errno(err, "cannot set the command's variables");
    return 0;
}

static int take_streams(struct shim *shim, unsigned terminal_streams, const int *fds,
                        struct error *err)
{
    int terminal = -1;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (dup2(fds[EXEC_FD_STREAMS + stream], stream) < 0)
            return fail_errno(err, "cannot pass on the standard streams");
        bool is_terminal = terminal_streams & 1U << stream;
        shim->streams[stream] = is_terminal ? STREAM_TERMINAL : stream;
        terminal = is_terminal ? stream : terminal;
    }
    if (fd_close_others((int[]){shim->supervisor, shim->terminal}, 2) < 0)
        return fail_errno(err, "cannot close other commands' descriptors");
    if (terminal < 0)
        return 0;
    if (spec_can_mount(shim->request->spec))
        return pty_lead_session(shim->terminal, shim->streams, err);
    if (setsid() < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0)
        return fail_errno(err, "cannot start a session on the command's terminal");
    return 0;
}

static _Noreturn void execute_shell(const struct shim *shim, const strings *paths)
{
    for (size_t i = 0;; i++) {
        char *const words[] = {(char *)paths->items[i], NULL};
        (void)setenv("SHELL", words[0], 1);
        if (i == paths->count - 1)
            command_execute(shim->request, words);
        if (access(words[0], X_OK) == 0)
            execv(words[0], words);
    }
}

/* The supervisor has to read the arguments of a trapped call. Once it can, so can the workload, and
 * by then this process must hold nothing but the command's streams. */
static _Noreturn void become_command(const struct shim *shim, const struct exec_request *request)
{
    sigset_t none;
    sigemptyset(&none);
    if ((shim->terminal >= 0 ? pty_join_session(shim->streams) : setsid()) < 0 ||
        fd_close_others(NULL, 0) < 0 ||
        (supervisor_serves_traps(shim->request->spec) && prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0)) {
        shim->request->print("cannot give the command its own session: %s", strerror(errno));
        _exit(EXIT_REFUSED);
    }
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (request->is_shell)
        execute_shell(shim, &request->words);
    command_execute(shim->request, (char *const *)request->words.items);
}

static int start(struct shim *shim, unsigned terminal_streams, const int *fds, struct error *err)
{
    struct pool pool = {0}; /* the environment points into it */
    struct exec_request request;
    if (exec_request_read(&pool, fds[EXEC_FD_REQUEST], &request, err) < 0 ||
        apply_request(&pool, shim->request->spec, &request, err) < 0 ||
        take_streams(shim, terminal_streams, fds, err) < 0 ||
        (shim->terminal >= 0 && pty_await_ready(shim->terminal, err) < 0))
        return -1;
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        (shim->children = signalfd(-1, &child_ended, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
        return fail_errno(err, "cannot keep track of the command's children");
    shim->command = fork();
    if (shim->command == 0)
        become_command(shim, &request);
    if (shim->command < 0)
        return fail_errno(err, "the sandbox has no room for another process");
    /* A reader of the command's output must see it end when the command closes it. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        close(stream);
    return 0;
}

static void reap(struct shim *shim)
{
    (void)!read(shim->children, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0) {
        if (child == shim->command && !pty_report_stop(shim->terminal, status)) {
            shim->command = 0;
            send_event(shim, JOB_ENDED, status);
        }
    }
    if (child < 0 && errno == ECHILD)
        send_event(shim, JOB_EMPTY, 0);
}

/* Until the command has made its group, the signal waits in the command itself. */
static void pass_signal(const struct shim *shim, const struct exec_message *message)
{
    if (shim->command > 0 &&
        (message->target != SIGNAL_GROUP || kill(-shim->command, message->signal_number) < 0))
        (void)kill(shim->command, message->signal_number);
}

void exec_shim_main(const struct exec_defaults *defaults, int channel, unsigned terminal_streams,
                    const int *fds)
{
    struct shim shim = {defaults->request, channel, .terminal = fds[EXEC_FD_TERMINAL]};
    struct exec_status refusal = {.event.kind = JOB_REFUSED};
    (void)channel_send(channel, &(struct exec_status){.is_hello = true}, sizeof refusal);
    if (restore_limits(defaults, &refusal.event.error) < 0 ||
        start(&shim, terminal_streams, fds, &refusal.event.error) < 0) {
        (void)channel_send(channel, &refusal, sizeof refusal);
        _exit(EXIT_REFUSED);
    }
    struct pollfd events[] = {{channel, POLLIN, 0}, {shim.children, POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(fd_wait_any(events, COUNT(events), -1, NULL)) > 0) {
        struct exec_message message;
        if (events[0].revents && channel_receive(channel, &message, sizeof message) < 0)
            break;
        if (events[0].revents)
            pass_signal(&shim, &message);
        if (events[1].revents)
            reap(&shim);
    }
    _exit(0);
}
