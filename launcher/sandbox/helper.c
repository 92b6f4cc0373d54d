#include "launcher/sandbox/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/landlock.h"
#include "common/path.h"

extern const struct sock_fprog filter_reading_helper;
extern const struct sock_fprog filter_writing_helper;

enum {
    READING = READ_FILE | READ_DIR,
    WRITING = READING | WRITE_FILE | TRUNCATE | MAKE_REGULAR | REMOVE_FILE,
};

int helper_detach(const int *keep, size_t count)
{
    for (char **entry = environ; entry && *entry; entry++)
        explicit_bzero(*entry, strlen(*entry));
    if (fd_close_others(keep, count) < 0)
        return -1;
    SCOPED_FD nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (nowhere < 0 || dup2(nowhere, stream) < 0)
            return -1;
    }
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        return -1;
    return prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* A path that cannot be reached needs no rule. */
static int allow(int ruleset, int abi, const char *path, uint64_t access)
{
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
    static const char *const libraries[] = {"/lib",       "/lib64",     "/usr/lib",
                                            "/usr/lib64", "/nix/store", "/gnu/store"};
    SCOPED(pool_free) struct pool pool = {0};
    const char *prefix = path_parent(&pool, path_parent(&pool, program));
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

int helper_restrict_files(int landlock_abi, const struct helper_access *access)
{
    if (landlock_abi <= 0)
        return 0;
    SCOPED_FD ruleset =
        landlock_new_ruleset(landlock_abi, landlock_file_rights(landlock_abi), true);
    if (ruleset < 0 || allow_all(ruleset, landlock_abi, &access->readable, READING) < 0 ||
        allow_all(ruleset, landlock_abi, &access->writable, WRITING) < 0 ||
        (access->program && allow_program(ruleset, landlock_abi, access->program) < 0))
        return -1;
    return landlock_restrict(ruleset);
}

int helper_confine(int landlock_abi, const struct helper_access *access)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        helper_restrict_files(landlock_abi, access) < 0)
        return -1;
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 access->writable.count > 0 ? &filter_writing_helper : &filter_reading_helper);
}
