#include "common/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/loop.h"
#include "common/path.h"

enum {
    COULD_NOT_START = 128 /* an exit status, plus errno: the helper has nowhere to say why */
};

/* A subreaper has orphans among its children, and nothing in /proc tells them from helpers. */
static struct pool started_pool;
static LIST(pid_t) started;

static void note_started(pid_t pid)
{
    list_add(&started_pool, started, pid);
}

static void note_waited_for(pid_t pid)
{
    list_each(one, started) {
        if (*one == pid)
            *one = started.items[--started.count];
    }
}

bool helper_is_running(pid_t child)
{
    list_each(one, started) {
        if (*one == child)
            return true;
    }
    return false;
}

/* The system call itself, as the sanitizers' _exit wants more than a filter allows. */
static _Noreturn void leave(int status)
{
    syscall(SYS_exit_group, status);
    __builtin_unreachable();
}

void helper_give_up(void)
{
    leave(errno > 0 && errno < COULD_NOT_START ? COULD_NOT_START + errno : EXIT_REFUSED);
}

/* The closing comes first, since the parent may have been on its last descriptor. */
static int keep_only(const struct helper_request *request, int channel)
{
    SCOPED(pool_free) struct pool pool = {0};
    int *keep = pool_alloc(&pool, (request->keep_count + 1) * sizeof *keep);
    bool keeps_stream[3] = {false};
    for (size_t i = 0; i < request->keep_count; i++) {
        keep[i] = request->keep[i];
        if (keep[i] >= 0 && keep[i] <= STDERR_FILENO)
            keeps_stream[keep[i]] = true;
    }
    keep[request->keep_count] = channel;
    if (fd_close_others(keep, request->keep_count + 1) < 0)
        return -1;
    SCOPED_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (!keeps_stream[stream] && (null < 0 || dup2(null, stream) < 0))
            return -1;
    }
    return 0;
}

static int detach(const struct helper_request *request, int channel)
{
    for (char **entry = environ; entry && *entry; entry++)
        explicit_bzero(*entry, strlen(*entry));
    clearenv();
    (void)prctl(PR_SET_NAME, request->name);
    if ((!request->keeps_everything && keep_only(request, channel) < 0) ||
        signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
        (!request->outlives_parent && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0))
        return -1;
    if (request->stays_in_session)
        return 0;
    /* What the terminal sent before setsid was meant for the supervisor, and is discarded. */
    sigset_t pending;
    if (setsid() < 0 || sigpending(&pending) < 0)
        return -1;
    while (!sigisemptyset(&pending) && sigtimedwait(&pending, NULL, &(struct timespec){0}) > 0)
        continue;
    sigemptyset(&pending);
    return sigprocmask(SIG_SETMASK, &pending, NULL);
}

/* As fork, with each side's end of a new channel in HELPER, unless TYPE is 0. */
static pid_t fork_with_channel(struct helper *helper, int type, unsigned namespaces,
                               struct error *err)
{
    int ends[2] = {-1, -1};
    if (type && socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot start %s", helper->name);
    SCOPED_FD parents = ends[0];
    SCOPED_FD childs = ends[1];
    pid_t pid = namespaces ? (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0) : fork();
    if (pid < 0)
        return fail_errno(err, "cannot start %s", helper->name);
    helper->pid = pid;
    if (pid > 0)
        note_started(pid);
    helper->channel = fd_take(pid ? &parents : &childs);
    return pid;
}

int helper_start(const struct helper_request *request, struct helper *helper, struct error *err)
{
    *helper = (struct helper){request->name, .channel = -1};
    helper->has_group = request->confinement != CONFINE_NONE && !request->stays_in_session;
    int type = request->has_stream ? SOCK_STREAM : SOCK_SEQPACKET;
    pid_t pid =
        fork_with_channel(helper, request->has_no_channel ? 0 : type, request->namespaces, err);
    if (pid != 0)
        return pid < 0 ? -1 : 0;
    int channel = helper->channel;
    if (detach(request, channel) < 0 ||
        (request->setup && request->setup(request->data, channel) < 0) ||
        helper_confine(request->confinement, &request->access) < 0)
        helper_give_up();
    leave(request->main(request->data, channel));
}

int helper_fork_in_job(struct helper *helper, struct error *err)
{
    *helper = (struct helper){"the supervisor", .channel = -1};
    pid_t pid = fork_with_channel(helper, SOCK_SEQPACKET, 0, err);
    if (pid == 0)
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid > 0 ? 1 : pid;
}

void helper_become_daemon(void)
{
    (void)prctl(PR_SET_PDEATHSIG, 0);
    (void)setsid(); /* it cannot fail in a process that leads no group */
}

int helper_fork_daemon(struct helper *helper, struct error *err)
{
    int side = helper_fork_in_job(helper, err);
    if (side == 0)
        helper_become_daemon();
    return side;
}

void helper_exec(const char *path, int channel, int diagnostics)
{
    char *const no_environment[] = {NULL};
    if ((diagnostics < 0 || dup2(diagnostics, STDERR_FILENO) >= 0) &&
        dup2(channel, HELPER_CHANNEL) >= 0 && fcntl(HELPER_CHANNEL, F_SETFD, 0) == 0 &&
        fd_close_others(&(int){HELPER_CHANNEL}, 1) == 0)
        execle(path, path_name(path), NULL, no_environment);
    helper_give_up();
}

static int add_streams(posix_spawn_file_actions_t *actions, const int streams[3])
{
    int code = 0;
    for (int fd = 0; fd < 3 && code == 0; fd++) {
        if (streams[fd] < 0)
            code = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
        else if (streams[fd] != fd)
            code = posix_spawn_file_actions_adddup2(actions, streams[fd], fd);
    }
    return code;
}

int helper_run_program(const struct program_request *request, struct helper *helper)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    short flags = POSIX_SPAWN_SETSIGMASK | (request->is_detached ? POSIX_SPAWN_SETSID : 0);
    sigset_t none;
    sigemptyset(&none);
    if (posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&attributes) ||
        posix_spawnattr_setsigmask(&attributes,
                                   request->signal_mask ? request->signal_mask : &none) ||
        posix_spawnattr_setflags(&attributes, flags) || add_streams(&actions, request->streams) ||
        (request->is_detached && posix_spawn_file_actions_addclosefrom_np(&actions, 3)) ||
        posix_spawn_file_actions_addchdir_np(&actions, request->dir))
        out_of_memory();

    pid_t pid = 0;
    int code = (request->searches_path ? posix_spawnp : posix_spawn)(
        &pid, request->words[0], &actions, &attributes, (char *const *)request->words,
        (char *const *)request->environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    *helper = (struct helper){request->words[0], code ? 0 : pid, .channel = -1};
    if (code == 0)
        note_started(pid);
    errno = code;
    return code ? -1 : 0;
}

void helper_signal(const struct helper *helper, int signal_number)
{
    if (helper->pid > 0)
        (void)kill(helper->pid, signal_number);
}

bool helper_ends_within(const struct helper *helper, int timeout_ms)
{
    if (helper->pid <= 0)
        return true;
    SCOPED_FD process = (int)syscall(SYS_pidfd_open, helper->pid, 0);
    if (process >= 0 && timeout_ms != 0)
        (void)fd_wait(process, POLLIN, timeout_ms);
    siginfo_t ended = {0};
    return waitid(P_PID, (id_t)helper->pid, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 ||
           ended.si_pid != 0;
}

int helper_wait(struct helper *helper)
{
    int status = -1;
    if (helper->pid <= 0)
        return status;
    fd_close(&helper->channel);
    (void)TEMP_FAILURE_RETRY(waitpid(helper->pid, &status, 0));
    note_waited_for(helper->pid);
    helper->pid = 0;
    return status;
}

int helper_kill(struct helper *helper)
{
    helper_signal(helper, SIGKILL);
    if (helper->has_group && helper->pid > 0)
        (void)kill(-helper->pid, SIGKILL);
    return helper_wait(helper);
}

int helper_explain(const struct helper *helper, int status, struct error *err)
{
    if (!WIFEXITED(status))
        return fail(err, "%s was ended by signal %d", helper->name, WTERMSIG(status));
    if (WEXITSTATUS(status) <= COULD_NOT_START)
        return fail(err, "%s ended with status %d", helper->name, WEXITSTATUS(status));
    errno = WEXITSTATUS(status) - COULD_NOT_START;
    return fail_errno(err, "cannot start %s", helper->name);
}
