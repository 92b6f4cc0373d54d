/* The process that is first the probe and then the command, so that what was measured is, to the
 * letter, what the command gets. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/features/lasting/spawner.h"
#include "launcher/layers/watch/watcher.h"
#include "launcher/sandbox/steps.h"

/* The workload must not hold the listener, or it could answer its own calls. */
static int hand_over_calls(const struct inside *inside, struct error *err)
{
    const struct plan *plan = inside->request->plan;
    SCOPED_FD listener = filters_listen(plan, err);
    /* Where the kernel's one listener is taken, every write is taken for the host's, which masks
     * more and never less. */
    bool is_optional = !watcher_is_needed(plan) && !plan->builds[MECHANISM_METADATA_BROKER];
    if (listener < 0)
        return is_optional && err->code == EBUSY ? 0 : -1;
    if (watcher_is_planned(plan))
        return watcher_hand_over(listener, inside->proving, inside->calls, err);
    return channel_send_fds(inside->calls, "", 1, &listener, 1) < 0
               ? fail_errno(err, "L3: cannot reach init")
               : 0;
}

static int confine(const struct inside *inside, struct error *err)
{
    const struct plan *plan = inside->request->plan;
    if (prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0) /* as it will be after exec */
        return fail_errno(err, "cannot unseal the command");
    if (plan->builds[MECHANISM_OWN_SESSION] &&
        (inside->request->session >= 0 ? session_join(inside->request->streams) : setsid()) < 0)
        return fail_errno(err, "L1: cannot give the command its own session");
    if (chdir(plan->start_folder) < 0)
        return fail_errno(err, "L3: cannot enter %s", plan->start_folder);
    if ((plan->builds[MECHANISM_METADATA_BROKER] || watcher_is_planned(plan)) &&
        hand_over_calls(inside, err) < 0)
        return -1;
    /* Here and not in init, so that Landlock also keeps the workload away from init. */
    return plan->builds[MECHANISM_LANDLOCK] ? landlock_enforce(inside->ruleset, err) : 0;
}

static int testify(const struct inside *inside, struct canaries *canaries, struct error *err)
{
    SCOPED_FD handle = -1;
    if (channel_receive_fds(inside->proving, canaries, sizeof *canaries, &handle, 1) < 0)
        return fail_errno(err, "the probe was not told where the canaries are");
    struct testimony testimony = {0};
    probe_run(&(struct scene){canaries, inside->request->landmarks, handle, .is_witness = false},
              &testimony.findings);
    if (channel_send(inside->proving, &testimony, sizeof testimony) < 0)
        return fail_errno(err, "the probe cannot report");

    /* Where they got in, the canaries are still none of the command's business. */
    (void)unsetenv(CANARY_SECRET_VARIABLE);
    (void)unsetenv(CANARY_PLAIN_VARIABLE);
    if (!inside->request->plan->builds[MECHANISM_CLOSED_DESCRIPTORS])
        close(canaries->inheritable_fd);
    return 0;
}

void command_main(const struct inside *inside, mode_t umask_bits)
{
    const struct sandbox_request *request = inside->request;
    struct error err;
    struct canaries canaries;
    close(inside->control);
    if (confine(inside, &err) < 0 || testify(inside, &canaries, &err) < 0)
        give_up(inside, &err);

    char go_ahead = 0;
    /* With no command it waits too, as the witness may want to look at what the probe left. */
    int heard = channel_receive(inside->proving, &go_ahead, sizeof go_ahead);
    if (heard < 0 && errno != EPIPE)
        say("cannot wait for the verdict: %s", strerror(errno));
    if (heard < 0 || !request->command)
        _exit(EXIT_REFUSED);
    probe_withdraw_write(&canaries);
    umask(umask_bits);
    if (request->lasts)
        spawner_main(inside);
    sigprocmask(SIG_SETMASK, request->signal_mask, NULL);
    command_become(request->plan, request->command);
}

void command_become(const struct plan *plan, char *const *words)
{
    execvp(words[0], words);
    if (errno != ENOENT && errno != ENOTDIR) {
        bool unlisted = errno == EACCES && plan->builds[MECHANISM_TOOL_LIST];
        say("cannot run %s: %s%s", words[0], strerror(errno),
            unlisted ? "; only listed tools can start, and --tool adds one" : "");
        _exit(EXIT_NOT_EXECUTABLE);
    }
    say("%s: not found in the sandbox; 'astbox plan' shows what is there, and --read adds to it",
        words[0]);
    _exit(EXIT_NOT_FOUND);
}
