/* The named confinements of helper.h. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/landlock.h"
#include "common/path.h"

extern const struct sock_fprog filter_broker;
extern const struct sock_fprog filter_building_helper;
extern const struct sock_fprog filter_checkout_helper;
extern const struct sock_fprog filter_copying_helper;
extern const struct sock_fprog filter_descriptor_helper;
extern const struct sock_fprog filter_inspecting_helper;
extern const struct sock_fprog filter_old_kernel_helper;
extern const struct sock_fprog filter_reading_helper;
extern const struct sock_fprog filter_writing_helper;
extern const struct sock_fprog filter_storing_helper;
extern const struct sock_fprog filter_dialing_helper;
extern const struct sock_fprog filter_unix_dialing_helper;

enum {
    READING = READ_FILE | READ_DIR,
    WRITING = READING | WRITE_FILE | TRUNCATE | MAKE_REGULAR | REMOVE_FILE,
};

static const struct rules {
    const struct sock_fprog *filter;
    bool opens_files;         /* so Landlock has to say which */
    uint64_t writable_rights; /* what it may do beneath a writable path */
    bool uses_tcp;
    bool can_copy_for_links; /* so it needs no REFER, on a kernel that lacks it */
} confinements[CONFINEMENT_COUNT] = {
    [CONFINE_DESCRIPTORS] = {&filter_descriptor_helper, .opens_files = false},
    [CONFINE_BROKER] = {&filter_broker, .opens_files = false},
    [CONFINE_INSPECT] = {&filter_inspecting_helper, true, .writable_rights = READING},
    [CONFINE_READ] = {&filter_reading_helper, true, .writable_rights = READING},
    [CONFINE_WRITE] = {&filter_writing_helper, true, .writable_rights = WRITING},
    [CONFINE_STORE] = {&filter_storing_helper, true,
                       .writable_rights = WRITING | MAKE_DIR | REMOVE_DIR | REFER,
                       .can_copy_for_links = true},
    [CONFINE_DIAL] = {&filter_dialing_helper, true, .uses_tcp = true},
    [CONFINE_DIAL_UNIX] = {&filter_unix_dialing_helper, true, .writable_rights = RESOLVE_UNIX,
                           .uses_tcp = true},
    [CONFINE_COPY] = {&filter_copying_helper, true,
                      .writable_rights = WRITING | MAKE_DIR | MAKE_SYMLINK | REFER},
    [CONFINE_BUILD] = {&filter_building_helper, true,
                       .writable_rights = WRITING | MAKE_DIR | REMOVE_DIR},
    [CONFINE_CHECKOUT] = {&filter_checkout_helper, true,
                          .writable_rights =
                              WRITING | MAKE_DIR | REMOVE_DIR | MAKE_SYMLINK | REFER},
};

/* A path that cannot be reached needs no rule. */
static int allow(int ruleset, int abi, const char *path, uint64_t access)
{
    if (!(access & landlock_file_rights(abi)))
        return 0;
    SCOPED_FD fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == EACCES || errno == ENOTDIR ? 0 : -1;
    return landlock_allow(ruleset, fd, access & landlock_file_rights(abi));
}

static int allow_all(int ruleset, int abi, const strings *paths, uint64_t access)
{
    list_each(path, *paths) {
        if (allow(ruleset, abi, *path, access) < 0)
            return -1;
    }
    return 0;
}

/* The loader is among the libraries, and the kernel wants it to be executable too. */
static int allow_program(int ruleset, int abi, const char *program)
{
    static const char *const libraries[] = {"/lib",
                                            "/lib64",
                                            "/usr/lib",
                                            "/usr/lib64",
                                            "/nix/store",
                                            "/gnu/store",
                                            "/home/linuxbrew/.linuxbrew"};
    SCOPED(pool_free) struct pool pool = {0};
    const char *prefix = path_parent(&pool, path_parent(&pool, program));
    if (ends_with(prefix, "/libexec")) /* as in PREFIX/libexec/git-core/git */
        prefix = path_parent(&pool, prefix);
    array_each(path, libraries) {
        if (allow(ruleset, abi, *path, READ_FILE | EXECUTE) < 0)
            return -1;
    }
    if (allow(ruleset, abi, path_join(&pool, prefix, "lib"), READ_FILE | EXECUTE) < 0 ||
        allow(ruleset, abi, "/etc/ld.so.cache", READ_FILE) < 0 ||
        allow(ruleset, abi, "/dev/null", READ_FILE | WRITE_FILE) < 0)
        return -1;
    return allow(ruleset, abi, program, READ_FILE | EXECUTE);
}

static int restrict_files(const struct rules *rules, const struct helper_access *access)
{
    int abi = landlock_abi();
    if (!(landlock_file_rights(abi) & TRUNCATE) &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter_old_kernel_helper) < 0)
        return -1;
    /* ABI 1 refuses every hard link between directories, and no rule can allow one. */
    if (abi == 0 || (abi == 1 && (rules->writable_rights & REFER) && !rules->can_copy_for_links))
        return 0;
    SCOPED_FD ruleset =
        abi < 0 ? -1 : landlock_new_ruleset(abi, landlock_file_rights(abi), !rules->uses_tcp);
    if (ruleset < 0 || allow_all(ruleset, abi, &access->readable, READING) < 0 ||
        allow_all(ruleset, abi, &access->listable, READ_DIR) < 0 ||
        allow_all(ruleset, abi, &access->writable, rules->writable_rights) < 0 ||
        (access->program && allow_program(ruleset, abi, access->program) < 0))
        return -1;
    return landlock_restrict(ruleset);
}

int helper_confine(enum confinement confinement, const struct helper_access *access)
{
    const struct rules *rules = &confinements[confinement];
    if (confinement == CONFINE_NONE)
        return 0;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        (rules->opens_files && restrict_files(rules, access) < 0))
        return -1;
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, rules->filter);
}
