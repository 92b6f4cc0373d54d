#include "launcher/score/secrets.h"

#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/layers/egress/child.h"
#include "launcher/layers/secrets/protocol.h"
#include "launcher/layers/secrets/scanner.h"

/* On one CPU the scanner starts no thread. A sandbox's filter may kill a process for clone3. */
static void keep_to_one_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)sched_getcpu(), &cpus);
    (void)sched_setaffinity(0, sizeof cpus, &cpus);
}

static int receive_secrets(struct pool *pool, int channel, strings *found, struct error *err)
{
    int status = 0;
    for (struct finding finding;;) {
        int got = finding_receive(pool, channel, &finding, err);
        if (got <= 0)
            return got < 0 ? -1 : fail(err, "the search for secrets ended early");
        if (finding.kind == FINDING_SUMMARY)
            return status;
        if (finding.kind == FINDING_SECRET || (finding.kind == FINDING_FIFO && finding.secret))
            list_add(pool, *found, finding.path);
        errno = finding.code;
        if (finding.kind == FINDING_UNREAD || finding.kind == FINDING_TOO_DEEP)
            status = fail_errno(err, "cannot search %s", finding.path);
    }
}

/* Unlike scan_run, this leaves the confinement of the scanner to the sandbox that it is in, which
 * may have no seccomp, Landlock or /dev/null to build another from. */
int score_find_secrets(struct pool *pool, const strings *roots, const strings *skipped,
                       strings *found, struct error *err)
{
    /* Nothing can lie beneath /dev/null, so the scanner finds no cache to trust. */
    struct scan_request request = {.skipped = *skipped, .cache = "/dev/null", .inotify = -1};
    strings_sort(&request.skipped);
    list_each(path, *roots)
        list_add(pool, request.roots, (struct scan_root){.path = *path});
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot open a channel to the search for secrets");
    SCOPED_FD channel = ends[0];
    pid_t scanner = fork();
    if (scanner == 0) {
        fd_close(&channel);
        keep_to_one_cpu();
        scanner_main(&request, ends[1]);
    }
    fd_close(&ends[1]);
    if (scanner < 0)
        return fail_errno(err, "cannot start the search for secrets");
    int result = receive_secrets(pool, channel, found, err);
    (void)child_kill(&scanner);
    return result;
}
