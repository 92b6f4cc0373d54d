/* What init gives up before there is any workload: capabilities and secrets. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/capabilities.h"
#include "common/fd.h"
#include "launcher/confine/steps.h"

/* Where the bounding set cannot be emptied, no_new_privs does that job. */
static int drop_capabilities(const struct spec *spec)
{
    if (capabilities_empty_bounds() < 0 && (errno != EPERM || (spec->namespaces & CLONE_NEWUSER)))
        return -1;
    return capabilities_drop();
}

int privileges_drop(const struct spec *spec, struct error *err)
{
    if (spec->drops_capabilities && drop_capabilities(spec) < 0)
        return fail_errno(err, "L1: cannot drop capabilities");
    if (spec->sets_no_new_privs && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(err, "L1: cannot set no_new_privs");
    /* Last, as a change of credentials can undo it. */
    if (prctl(PR_SET_DUMPABLE, !spec->seals_init, 0, 0, 0) < 0)
        return fail_errno(err, "L5: cannot seal init");
    return 0;
}

/* The block that the kernel filled at exec outlasts any change to `environ`. Its bounds are
 * fields 50 and 51 of /proc/self/stat, counted after the second, a name that may hold spaces. */
int memory_wipe_environment(struct error *err)
{
    enum {
        MAX_STAT_BYTES = 4096,
        NAME_FIELD = 2,
        START_FIELD = 50
    };
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(AT_FDCWD, "/proc/self/stat", MAX_STAT_BYTES, &text) < 0)
        return fail_errno(err, "L5: cannot find the inherited environment");
    char *field = strrchr(buf_text(&text), ')');
    for (int number = NAME_FIELD; field && number < START_FIELD; number++)
        field = strchr(field + 1, ' ');
    uintptr_t start = field ? strtoull(field, &field, 10) : 0;
    uintptr_t end = field ? strtoull(field, NULL, 10) : 0;
    if (start == 0 || end < start)
        return fail(err, "L5: /proc/self/stat does not say where the inherited environment is");
    explicit_bzero((void *)start, end - start);
    return 0;
}
