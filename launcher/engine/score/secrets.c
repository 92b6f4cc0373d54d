#include "launcher/engine/score/secrets.h"

#include <sched.h>
#include <unistd.h>

#include "common/helper.h"
#include "programs/scan/protocol.h"

/* On one CPU the scanner starts no thread. A sandbox's filter may kill a process for clone3. */
static int keep_to_one_cpu(void *data, int channel)
{
    (void)data;
    (void)channel;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)sched_getcpu(), &cpus);
    (void)sched_setaffinity(0, sizeof cpus, &cpus);
    return 0;
}

static int receive_secrets(struct pool *pool, int channel, strings *found, struct error *err)
{
    int status = 0;
    for (struct finding finding;;) {
        if (finding_receive(pool, channel, 0, &finding) < 0)
            return fail_errno(err, "the search for secrets ended early");
        if (finding.kind == FINDING_SUMMARY)
            return status;
        if (finding.kind == FINDING_SECRET || (finding.kind == FINDING_FIFO && finding.secret))
            list_add(pool, *found, finding.path);
        errno = finding.code;
        if (finding.kind == FINDING_UNREAD || finding.kind == FINDING_TOO_DEEP)
            status = fail_errno(err, "cannot search %s", finding.path);
    }
}

/* Unlike the secrets module, this leaves the confinement of the scanner to the sandbox that it is
 * in, which may have no seccomp, Landlock or /dev/null to build another from. */
int score_find_secrets(struct pool *pool, const strings *roots, const strings *skipped,
                       strings *found, struct error *err)
{
    struct scan_request request = {.skipped = *skipped, .inotify = -1};
    strings_sort(&request.skipped);
    list_each(path, *roots)
        list_add(pool, request.roots, (struct scan_root){.path = *path});
    struct helper_request how = {
        .name = "astbox-scanner",
        .setup = keep_to_one_cpu,
        .main = scanner_main,
        .data = &request,
        .keeps_everything = true,
        .has_stream = true,
        .outlives_parent = true,
        .stays_in_session = true,
    };
    struct helper scanner;
    if (helper_start(&how, &scanner, err) < 0)
        return -1;
    int result = receive_secrets(pool, scanner.channel, found, err);
    int status = helper_kill(&scanner);
    return result < 0 && err->code == EPIPE ? helper_explain(&scanner, status, err) : result;
}
