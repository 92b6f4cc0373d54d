#include "common/job_control.h"

#include <unistd.h>

bool job_is_in_foreground(int terminal)
{
    pid_t group = tcgetpgrp(terminal);
    return group < 0 || group == getpgrp();
}

sigset_t job_block_sigttou(void)
{
    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTTOU);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    return before;
}

static void set_foreground(int terminal, pid_t group)
{
    sigset_t mask = job_block_sigttou();
    (void)tcsetpgrp(terminal, group);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

int job_take_terminal(int terminal)
{
    pid_t group = getpgrp();
    if (group == getpid() || tcgetpgrp(terminal) < 0 || setpgid(0, 0) < 0)
        return 0;
    set_foreground(terminal, getpid());
    return group;
}

void job_return_terminal(int terminal, int group)
{
    bool has_terminal = job_is_in_foreground(terminal);
    if (setpgid(0, group) == 0 && has_terminal)
        set_foreground(terminal, group);
}

void job_suspend(bool whole_group)
{
    (void)kill(whole_group ? 0 : getpid(), SIGTSTP);
}
