#include "launcher/features/terminal/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/features/terminal/modes.h"
#include "launcher/supervise/stall.h"

/* A process in the background may change its terminal while it blocks SIGTTOU. */
static sigset_t allow_in_background(void)
{
    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTTOU);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    return before;
}

int keeper_open(struct keeper *keeper, int terminal)
{
    void *shared = mmap(NULL, sizeof(struct changes), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return -1;
    *keeper = (struct keeper){terminal, shared, -1, 0};
    return 0;
}

/* Modes that are no longer ours were set by a shell or a pager that has taken over since. */
void keeper_restore_modes(struct keeper *keeper)
{
    struct changes *changes = keeper->changes;
    struct termios now;
    if (!changes->has_modes)
        return;
    sigset_t mask = allow_in_background();
    if (tcgetattr(keeper->terminal, &now) == 0 && modes_match(&now, &changes->set))
        (void)tcsetattr(keeper->terminal, TCSANOW, &changes->found);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    changes->has_modes = false;
}

/* Returns false if the terminal has stalled. */
static bool restore_all(struct keeper *keeper, int (*write_all)(int, const void *, size_t))
{
    keeper_restore_modes(keeper);
    SCOPED(buf_free) struct buf undoing = {0};
    screen_undo(&keeper->changes->screen, &undoing);
    if (write_all(keeper->terminal, undoing.data, undoing.length) < 0 && errno == ETIMEDOUT)
        return false;
    keeper->changes->screen = (struct screen){0};
    return true;
}

static _Noreturn void stand_by(struct keeper *keeper, int lifeline)
{
    (void)setsid(); /* so that `kill -9 %1` misses it */
    (void)prctl(PR_SET_NAME, "terminal-keeper");
    (void)fd_close_others((int[]){keeper->terminal, lifeline}, 2);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        close(stream);
    (void)TEMP_FAILURE_RETRY(read(lifeline, &(char){0}, 1));
    (void)restore_all(keeper, fd_write_all);
    _exit(0);
}

/* It is tried once. Without it, only a kill of astbox itself goes unrepaired. */
static void start_standby(struct keeper *keeper)
{
    int ends[2];
    if (keeper->process != 0 || pipe2(ends, O_CLOEXEC) < 0)
        return;
    keeper->process = fork();
    if (keeper->process == 0)
        stand_by(keeper, ends[0]);
    close(ends[0]);
    keeper->lifeline = ends[1];
}

void keeper_mirror(struct keeper *keeper, const struct termios *inner)
{
    struct changes *changes = keeper->changes;
    if (!changes->has_modes && tcgetattr(keeper->terminal, &changes->found) < 0)
        return;
    start_standby(keeper);
    changes->set = modes_mirror(&changes->found, inner);
    changes->has_modes = true;
    (void)tcsetattr(keeper->terminal, TCSANOW, &changes->set);
}

void keeper_note_output(struct keeper *keeper, const char *bytes, size_t length)
{
    screen_follow(&keeper->changes->screen, bytes, length);
    if (screen_is_touched(&keeper->changes->screen))
        start_standby(keeper);
}

void keeper_set_foreground(const struct keeper *keeper, pid_t group)
{
    sigset_t mask = allow_in_background();
    (void)tcsetpgrp(keeper->terminal, group);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

void keeper_close(struct keeper *keeper)
{
    if (!keeper->changes)
        return;
    /* On a terminal that has stalled, the standby process finishes the job. */
    bool is_restored = restore_all(keeper, stall_write_all);
    if (is_restored && keeper->process > 0 && waitpid(keeper->process, NULL, WNOHANG) == 0) {
        (void)kill(keeper->process, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(keeper->process, NULL, 0));
    }
    if (keeper->process != 0)
        fd_close(&keeper->lifeline);
    (void)munmap(keeper->changes, sizeof *keeper->changes);
    *keeper = (struct keeper){0};
}
