#include "launcher/layers/secrets/scan.h"

#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/layers/egress/child.h"
#include "launcher/layers/secrets/cache.h"
#include "launcher/layers/secrets/protocol.h"
#include "launcher/layers/secrets/scanner.h"

enum {
    MAX_FINDINGS = 1000000,
    QUIET_MS = 1500, /* after which somebody at a terminal is told why they wait */
};

const struct scan_root *scan_root_of(const struct scan_request *request, const char *path)
{
    const struct scan_root *innermost = NULL;
    list_each(root, request->roots) {
        if (path_within(path, root->path) &&
            (!innermost || strlen(root->path) > strlen(innermost->path)))
            innermost = root;
    }
    list_each(skipped, request->skipped) {
        if (innermost && path_within(path, *skipped) && path_within(*skipped, innermost->path))
            return NULL;
    }
    return innermost;
}

bool scan_is_reflog(const char *path)
{
    const char *gitdir = strstr(path, "/.git/");
    return gitdir && strstr(gitdir, "/logs/");
}

/* Says so once, if nothing has come on CHANNEL by *DEADLINE_MS. 0 means never. */
static void explain_wait(int channel, int64_t *deadline_ms)
{
    int64_t left_ms = *deadline_ms - clock_ms(CLOCK_MONOTONIC);
    if (*deadline_ms == 0 || (left_ms > 0 && await_readable(channel, (int)left_ms) == 0))
        return;
    say("searching for secrets; from the next launch on, only what has changed is read");
    *deadline_ms = 0;
}

/* Returns 1 once the summary has come, and 0 if the scanner ended without it. */
static int gather(struct pool *pool, const struct scan_request *request, int channel,
                  struct scan_result *result, struct error *err)
{
    int64_t patience_ms = isatty(STDERR_FILENO) ? clock_ms(CLOCK_MONOTONIC) + QUIET_MS : 0;
    while (result->findings.count < MAX_FINDINGS) {
        explain_wait(channel, &patience_ms);
        SCOPED(pool_free) struct pool scratch = {0};
        struct finding finding;
        int got = finding_receive(&scratch, channel, &finding, err);
        if (got <= 0)
            return got;
        if (finding.kind == FINDING_SUMMARY && finding.length == sizeof result->summary) {
            memcpy(&result->summary, finding.data, finding.length);
            return 1;
        }
        if (finding.kind == FINDING_JOURNAL) {
            buf_add_n(&result->journal, finding.data, finding.length);
        } else if (finding.kind == FINDING_CACHE) {
            cache_store(request->cache, &finding);
        } else {
            finding.path = pool_copy(pool, finding.path);
            finding.data = finding.data ? pool_copy(pool, finding.data) : NULL;
            list_add(pool, result->findings, finding);
        }
    }
    return fail(err, "L5: the search for secrets has more than %d findings; --hide what holds them",
                MAX_FINDINGS);
}

int scan_run(struct pool *pool, const struct scan_request *request, struct scan_result *result,
             struct error *err)
{
    *result = (struct scan_result){0};
    SCOPED_FD channel = -1;
    pid_t scanner = finder_start("astbox-scanner", request, &channel, err);
    if (scanner < 0)
        return -1;
    if (scanner == 0)
        scanner_main(request, channel);
    int gathered = gather(pool, request, channel, result, err);
    int status = gathered < 0 ? child_kill(&scanner) : child_wait(&scanner);
    if (gathered == 0)
        return child_explain("L5: the search for secrets", status, err);
    return gathered < 0 ? -1 : 0;
}
