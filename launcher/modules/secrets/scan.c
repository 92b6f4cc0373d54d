#include "launcher/modules/secrets/scan.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/path.h"
#include "launcher/core/state/state.h"

/* A scanner that has been taken over must not be able to hold up the supervisor for ever, or to
 * fill its memory or the disk. */
enum {
    MAX_SCAN_MS = 60 * 60 * 1000,
    MAX_FINDINGS = 1000000,
    MAX_KEPT_BYTES = 512 << 20,
    QUIET_MS = 1500, /* after which somebody at a terminal is told why they wait */
};

int scan_start_helper(struct helper_request how, const struct scan_request *request,
                      struct helper *helper, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings *readable = &how.access.readable;
    list_each(root, request->roots) {
        list_add(&pool, *readable, root->path);
        if (root->cache)
            list_add(&pool, *readable, root->cache);
    }
    list_each(path, request->git_outside)
        list_add(&pool, *readable, *path);
    list_each(path, request->git_configs)
        list_add(&pool, *readable, *path);
    how.confinement = CONFINE_READ;
    how.access.program = request->git;
    how.keep = &request->inotify;
    how.keep_count = 1;
    how.has_stream = true;
    return helper_start(&how, helper, err) < 0 ? fail_within(err, "L5") : 0;
}

int scan_fail(struct helper *helper, struct error *err)
{
    int code = errno;
    int status = helper_kill(helper);
    errno = code;
    if (code == EBADMSG)
        return fail(err, "%s sent a malformed message", helper->name);
    if (code == EPIPE || code == ECONNRESET)
        return helper_explain(helper, status, err);
    return fail_errno(err, "cannot receive from %s", helper->name);
}

/* Says so once, if nothing has come on CHANNEL by *DUE_MS. 0 means never. */
static void explain_wait(struct context *context, int channel, int64_t *due_ms)
{
    int64_t left_ms = *due_ms - clock_ms(CLOCK_MONOTONIC);
    if (*due_ms == 0 || (left_ms > 0 && fd_wait(channel, POLLIN, (int)left_ms)))
        return;
    context_say(context,
                "searching for secrets; from the next launch on, only what has changed is read");
    *due_ms = 0;
}

/* Only for a root of this search, and only once. */
static void take_cache(struct scan_request *request, const struct finding *finding)
{
    list_each(root, request->roots) {
        if (root->cache && streq(root->path, finding->path)) {
            cache_store(root->cache, finding);
            root->cache = NULL;
        }
    }
}

static void keep_finding(struct pool *pool, struct finding finding, struct scan_result *result)
{
    finding.path = pool_copy(pool, finding.path);
    finding.data = finding.data ? pool_copy(pool, finding.data) : NULL;
    list_add(pool, result->findings, finding);
}

static int gather(struct context *context, struct scan_request *request, struct helper *scanner,
                  struct scan_result *result, struct error *err)
{
    int64_t started_ms = clock_ms(CLOCK_MONOTONIC);
    int64_t explain_ms = isatty(STDERR_FILENO) ? started_ms + QUIET_MS : 0;
    for (size_t count = 0, bytes = 0; count < MAX_FINDINGS && bytes < MAX_KEPT_BYTES; count++) {
        explain_wait(context, scanner->channel, &explain_ms);
        SCOPED(pool_free) struct pool pool = {0};
        struct finding finding;
        if (finding_receive(&pool, scanner->channel, started_ms + MAX_SCAN_MS, &finding) < 0)
            return scan_fail(scanner, err);
        if (finding.kind == FINDING_SUMMARY) {
            result->summary = finding.summary;
            return 0;
        }
        bytes += finding.kind == FINDING_CACHE ? 0 : strlen(finding.path) + finding.length;
        if (finding.kind == FINDING_CACHE)
            take_cache(request, &finding);
        else if (finding.kind == FINDING_JOURNAL)
            buf_add_n(&result->journal, finding.data ? finding.data : "", finding.length);
        else if (scan_root_of(request, finding.path))
            keep_finding(&context->scratch, finding, result);
    }
    return fail(err, "it has more than %d findings, or %d MiB of them; --hide what holds them",
                MAX_FINDINGS, MAX_KEPT_BYTES >> 20);
}

/* Of two for one path, the one with a text for its mask comes first. */
static int compare_findings(const void *left, const void *right)
{
    const struct finding *first = left;
    const struct finding *second = right;
    int by_path = strcmp(first->path, second->path);
    return by_path ? by_path : (second->data != NULL) - (first->data != NULL);
}

int scan_run(struct context *context, struct scan_request *request, struct scan_result *result,
             struct error *err)
{
    *result = (struct scan_result){0};
    const char *caches = path_join(&context->scratch, context->host->state, "scans");
    list_each(root, request->roots)
        root->cache = state_file_for(&context->scratch, caches, root->path);
    struct helper scanner;
    struct helper_request how = {"astbox-scanner", .main = scanner_main, .data = request};
    if (scan_start_helper(how, request, &scanner, err) < 0)
        return -1;
    int gathered = gather(context, request, &scanner, result, err);
    (void)helper_kill(&scanner);
    list_each(root, request->roots)
        root->cache = NULL;
    if (gathered < 0)
        return fail_within(err, "L5: the search for secrets failed");
    /* The scanner's threads report in no set order. */
    if (result->findings.count > 0)
        qsort(result->findings.items, result->findings.count, sizeof(struct finding),
              compare_findings);
    return 0;
}
