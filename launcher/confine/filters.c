/* The seccomp filters, which are compiled from policies/syscalls.
 *
 * The kernel asks every filter, and an errno outranks a notification. So for a refusal to be seen,
 * init loads its filters in their watched form, which notifies instead. They have no listener, and
 * the call fails with ENOSYS. The command then loads the same rules again with one, and among equal
 * answers the kernel takes the newest filter's. A process can have only one listener, so all that
 * needs it is joined into that one program. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launcher/confine/steps.h"

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

extern const struct sock_fprog filter_allow_list, filter_allow_list_watched;
extern const struct sock_fprog filter_guard, filter_guard_watched;
extern const struct sock_fprog filter_root_guard, filter_root_guard_watched;
extern const struct sock_fprog filter_fixed_tools;
extern const struct sock_fprog filter_metadata;
extern const struct sock_fprog filter_neighbours;
extern const struct sock_fprog filter_no_huge_pages;
extern const struct sock_fprog filter_no_internet;
extern const struct sock_fprog filter_no_unix;
extern const struct sock_fprog filter_one_listener;
extern const struct sock_fprog filter_watch_exec;
extern const struct sock_fprog filter_watch_renames;
extern const struct sock_fprog filter_watch_unlisted;
extern const struct sock_fprog filter_watch_writes;

struct part {
    unsigned bit; /* an enum filter or an enum trap */
    const struct sock_fprog *filter;
};

static struct part allow_list_for(const struct spec *spec)
{
    bool watched = spec->traps & (TRAP_REFUSED | TRAP_UNLISTED);
    return (struct part){FILTER_ALLOW_LIST,
                         watched ? &filter_allow_list_watched : &filter_allow_list};
}

static struct part guard_for(const struct spec *spec)
{
    bool watched = spec->traps & TRAP_REFUSED;
    if (spec->filters & FILTER_NO_SETUID)
        return (struct part){FILTER_GUARD,
                             watched ? &filter_root_guard_watched : &filter_root_guard};
    return (struct part){FILTER_GUARD, watched ? &filter_guard_watched : &filter_guard};
}

/* Where two refuse a call, the later one's errno is given, and the guard's says more. */
int filters_apply(const struct spec *spec, struct error *err)
{
    const struct part parts[] = {
        allow_list_for(spec),
        {FILTER_NO_HUGE_PAGES, &filter_no_huge_pages},
        {FILTER_FIXED_TOOLS, &filter_fixed_tools},
        {FILTER_NEIGHBOURS, &filter_neighbours},
        {FILTER_NO_UNIX_SOCKETS, &filter_no_unix},
        {FILTER_NO_INTERNET, &filter_no_internet},
        guard_for(spec),
    };
    array_each(part, parts) {
        if ((spec->filters & part->bit) &&
            syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, part->filter) < 0) {
            error_set(err, ERROR_FAILED, errno, "L1: cannot load a seccomp filter");
            return fail_advise(err, "astbox needs a kernel with CONFIG_SECCOMP_FILTER");
        }
    }
    return 0;
}

typedef LIST(struct sock_filter) program;

/* What FILTER would allow goes on to whatever is added next. */
static void join(struct pool *pool, program *joined, const struct sock_fprog *filter)
{
    for (unsigned i = 0; i < filter->len; i++) {
        struct sock_filter step = filter->filter[i];
        if (step.code == (BPF_RET | BPF_K) && step.k == SECCOMP_RET_ALLOW)
            step = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, filter->len - i - 1);
        list_add(pool, *joined, step);
    }
}

int filters_listen(const struct spec *spec, struct error *err)
{
    const struct part parts[] = {
        {TRAP_EXEC, &filter_watch_exec},
        {TRAP_METADATA, &filter_metadata},
        {TRAP_UNLISTED, &filter_watch_unlisted},
    };
    const struct part refusers[] = {guard_for(spec), allow_list_for(spec)};
    SCOPED(pool_free) struct pool pool = {0};
    program joined = {0};
    if (spec->traps & ~(TRAP_WRITES | TRAP_RENAMES))
        join(&pool, &joined, &filter_one_listener);
    array_each(part, parts) {
        if (spec->traps & part->bit)
            join(&pool, &joined, part->filter);
    }
    array_each(part, refusers) {
        if ((spec->traps & TRAP_REFUSED) && (spec->filters & part->bit))
            join(&pool, &joined, part->filter);
    }
    if (spec->traps & TRAP_WRITES)
        join(&pool, &joined, &filter_watch_writes);
    if ((spec->traps & TRAP_WRITES) && spec->writes.masked_configs.count > 0)
        join(&pool, &joined, &filter_watch_exec);
    if (spec->traps & TRAP_RENAMES)
        join(&pool, &joined, &filter_watch_renames);
    list_add(&pool, joined, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));

    /* From Linux 5.19, a signal need not make a call start again once it has been received. */
    struct sock_fprog filter = {(unsigned short)joined.count, joined.items};
    unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                            flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &filter);
    if (listener < 0 && errno == EINVAL)
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
    if (listener >= 0)
        return (int)listener;
    error_set(err, ERROR_FAILED, errno, "cannot intercept the sandbox's system calls");
    if (err->code != EBUSY)
        return -1;
    error_append(err, "what astbox runs in does so already, and the kernel allows one seccomp "
                      "listener");
    return (spec->traps & ~TRAP_UNLISTED) == TRAP_WRITES
               ? fail_advise(err, "a workspace that is staged (--target L3:4) or read-only (--read "
                                  ".) needs none")
               : -1;
}
