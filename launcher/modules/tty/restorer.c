#include "launcher/modules/tty/restorer.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/job_control.h"
#include "common/stall.h"
#include "launcher/modules/tty/modes.h"
#include "launcher/modules/tty/screen.h"

int restorer_open(struct restorer *restorer, int terminal)
{
    void *shared = mmap(NULL, sizeof(struct terminal_changes), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return -1;
    *restorer = (struct restorer){terminal, shared, .helper = HELPER_UNSET};
    return 0;
}

/* If the modes are no longer ours, a shell or a pager has set its own since, and they stay. */
void restorer_restore_modes(struct restorer *restorer)
{
    struct terminal_changes *changes = restorer->changes;
    struct termios now;
    if (!changes->has_modes)
        return;
    sigset_t mask = job_block_sigttou();
    if (tcgetattr(restorer->terminal, &now) == 0 && modes_match(&now, &changes->set))
        (void)tcsetattr(restorer->terminal, TCSANOW, &changes->found);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    changes->has_modes = false;
}

/* Returns false if the terminal has stalled. */
static bool restore_all(struct restorer *restorer, int (*write_all)(int, const void *, size_t))
{
    restorer_restore_modes(restorer);
    SCOPED(buf_free) struct buf reset = {0};
    screen_add_reset(restorer->changes->screen, &reset);
    if (write_all(restorer->terminal, reset.data, reset.length) < 0 && errno == ETIMEDOUT)
        return false;
    restorer->changes->screen = (struct screen_changes){0};
    return true;
}

/* Nothing is sent on the channel: the read returns when astbox has closed its end, or died. */
static int helper_main(void *restorer, int channel)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    (void)TEMP_FAILURE_RETRY(read(channel, &(char){0}, 1));
    (void)restore_all(restorer, fd_write_all);
    return 0;
}

/* A failure is not fatal: the terminal then stays as it is only if astbox itself is killed. */
static void start_helper(struct restorer *restorer)
{
    struct helper_request request = {
        .name = "tty-restorer", /* with no "astbox" in it, so that `pkill -9 astbox` misses it */
        .confinement = CONFINE_NONE,
        .main = helper_main,
        .data = restorer,
        .keep = &restorer->terminal,
        .keep_count = 1,
        .outlives_parent = true,
    };
    if (!restorer->has_tried_helper)
        (void)helper_start(&request, &restorer->helper, &(struct error){0});
    restorer->has_tried_helper = true;
}

void restorer_mirror_modes(struct restorer *restorer, const struct termios *inner)
{
    struct terminal_changes *changes = restorer->changes;
    if (!changes->has_modes && tcgetattr(restorer->terminal, &changes->found) < 0)
        return;
    start_helper(restorer);
    changes->set = modes_mirror(&changes->found, inner);
    changes->has_modes = true;
    (void)tcsetattr(restorer->terminal, TCSANOW, &changes->set);
}

void restorer_note_screen(struct restorer *restorer, struct screen_changes screen)
{
    restorer->changes->screen = screen;
    if (screen_is_touched(screen))
        start_helper(restorer);
}

void restorer_close(struct restorer *restorer)
{
    if (!restorer->changes)
        return;
    /* If the terminal has stalled, the helper is left to finish the job. */
    if (restore_all(restorer, stall_write_all) && !helper_ends_within(&restorer->helper, 0))
        (void)helper_kill(&restorer->helper);
    fd_close(&restorer->helper.channel);
    (void)munmap(restorer->changes, sizeof *restorer->changes);
    *restorer = (struct restorer){0};
}
