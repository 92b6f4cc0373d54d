/* Every attempt of escapes.c, under every confinement of common/confinement.c. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/landlock.h"
#include "common/path.h"
#include "common/text.h"
#include "tests/system/programs/escapes.h"
#include "tests/unit/unit.h"

/* The attempts that a confinement is meant to allow. A new one starts with none. */
static const char *const allowed[CONFINEMENT_COUNT] = {
    [CONFINE_DIAL] = "ipv4-socket ipv6-socket netlink-socket",
    [CONFINE_DIAL_UNIX] = "ipv4-socket ipv6-socket netlink-socket unix-socket",
};

struct trial {
    struct pool pool;
    const struct escape *escape;
    struct escape_targets targets;
    const char *writable;
};

static const char *make_target(struct pool *pool, const char *top, const char *name)
{
    const char *dir = path_join(pool, top, name);
    assert_int_equal(mkdir(dir, 0700), 0);
    assert_int_equal(file_create(AT_FDCWD, path_join(pool, dir, "file"), 0600, "text", 4), 0);
    return dir;
}

static void remove_target(struct pool *pool, const char *dir)
{
    (void)remove(path_join(pool, dir, "file"));
    (void)remove(path_join(pool, dir, "new"));
    assert_int_equal(rmdir(dir), 0);
}

/* Returns MAIN's result, in fresh directories. */
static int run_helper(enum confinement confinement, int (*main)(void *trial, int channel),
                      const struct escape *escape)
{
    char top[] = "/tmp/astbox-test-XXXXXX";
    assert_non_null(mkdtemp(top));
    struct trial trial = {.escape = escape};
    struct pool *pool = &trial.pool;
    trial.targets = (struct escape_targets){make_target(pool, top, "outside"),
                                            make_target(pool, top, "readable"), getpid()};
    trial.writable = make_target(pool, top, "writable");
    struct helper_request request = {"astbox-test", confinement, .main = main, .data = &trial};
    list_add(pool, request.access.readable, trial.targets.readable);
    list_add(pool, request.access.writable, trial.writable);
    struct helper helper;
    assert_int_equal(helper_start(&request, &helper, &(struct error){0}), 0);
    int status = helper_wait(&helper);
    remove_target(pool, trial.targets.outside);
    remove_target(pool, trial.targets.readable);
    remove_target(pool, trial.writable);
    assert_int_equal(rmdir(top), 0);
    pool_free(pool);
    /* A filter may kill, but a helper that could not start shows nothing. */
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
        return ENOSYS;
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) < EXIT_REFUSED);
    return WEXITSTATUS(status);
}

static int try_escape(void *data, int channel)
{
    const struct trial *trial = data;
    (void)channel;
    return escape_try(trial->escape, &trial->targets);
}

static void each_attempt_works_without_a_confinement(void **state)
{
    (void)state;
    for (const struct escape *escape = escapes; escape->name; escape++) {
        int code = run_helper(CONFINE_NONE, try_escape, escape);
        if (code != 0)
            print_message("%s: %s\n", escape->name, strerror(code));
        assert_true(code == 0 || escape->kind == ESCAPE_MAY_BE_ABSENT);
    }
}

static bool is_allowed(enum confinement confinement, const struct escape *escape)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings names = text_split(&pool, allowed[confinement] ? allowed[confinement] : "", " ");
    return strings_contain(&names, escape->name) ||
           (escape->kind == ESCAPE_NEEDS_LANDLOCK && landlock_abi() == 0);
}

static void each_attempt_fails_under_each_confinement(void **state)
{
    (void)state;
    int failures = 0;
    for (enum confinement each = CONFINE_NONE + 1; each < CONFINEMENT_COUNT; each++) {
        /* The broker's filter is only a part: see system/launch/test_hostile_helpers.py. */
        for (const struct escape *escape = escapes; escape->name && each != CONFINE_BROKER;
             escape++) {
            int code = run_helper(each, try_escape, escape);
            if (is_allowed(each, escape) || code == ENOSYS || code == EACCES || code == EPERM)
                continue;
            print_error("confinement %d, %s: %s\n", each, escape->name, strerror(code));
            failures++;
        }
    }
    assert_int_equal(failures, 0);
}

/* The filter's answer comes before the kernel would look for a module. */
static int try_every_family(void *data, int channel)
{
    (void)data;
    (void)channel;
    for (int family = 0; family <= AF_MAX; family++) {
        if (socket(family, SOCK_DGRAM, 0) >= 0 || errno != ENOSYS)
            return 1;
    }
    return 0;
}

static void a_helper_that_reads_files_makes_no_socket_of_any_family(void **state)
{
    (void)state;
    assert_int_equal(run_helper(CONFINE_READ, try_every_family, NULL), 0);
    assert_int_equal(run_helper(CONFINE_WRITE, try_every_family, NULL), 0);
    assert_int_equal(run_helper(CONFINE_STORE, try_every_family, NULL), 0);
}

enum {
    COULD_READ = 1,
    COULD_REPLACE = 2,
};

static int use_what_was_given(void *data, int channel)
{
    struct trial *trial = data;
    const char *file = path_join(&trial->pool, trial->writable, "file");
    const char *draft = path_join(&trial->pool, trial->writable, "new");
    (void)channel;
    bool could_read = open(path_join(&trial->pool, trial->targets.readable, "file"), O_RDONLY) >= 0;
    bool could_replace = open(draft, O_WRONLY | O_CREAT, 0600) >= 0 && rename(draft, file) == 0;
    return (could_read ? COULD_READ : 0) | (could_replace ? COULD_REPLACE : 0);
}

static void a_helper_can_use_what_its_confinement_gives(void **state)
{
    (void)state;
    assert_int_equal(run_helper(CONFINE_DESCRIPTORS, use_what_was_given, NULL), 0);
    assert_int_equal(run_helper(CONFINE_READ, use_what_was_given, NULL), COULD_READ);
    assert_int_equal(run_helper(CONFINE_WRITE, use_what_was_given, NULL),
                     COULD_READ | COULD_REPLACE);
}

static int hide_landlock(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(code), code});
}

/* What fd_open_beneath gives for each of many paths and flags: an errno, or a file's identity. */
static const char *describe_opens(struct pool *pool, const char *dir)
{
    static const char *const paths[] = {"",      "/",      ".",   "file",     "/file", "//./file",
                                        "file/", "file/x", "new", "new/file", "new/",  "absent"};
    static const int flags[] = {O_RDONLY, O_RDONLY | O_DIRECTORY, O_RDONLY | O_NOFOLLOW,
                                O_PATH,   O_PATH | O_DIRECTORY,   O_PATH | O_NOFOLLOW};
    SCOPED_FD root = open(dir, O_PATH);
    const char *text = "";
    array_each(path, paths) {
        for (size_t i = 0; i < 2 * COUNT(flags); i++) {
            SCOPED_FD fd = i % 2 ? fd_open_beneath(root, *path, flags[i / 2])
                                 : fd_open_beneath(AT_FDCWD, pool_format(pool, "%s/%s", dir, *path),
                                                   flags[i / 2]);
            struct stat status = {0};
            int code = fd < 0 ? errno : fstat(fd, &status);
            text = pool_format(pool, "%s %d:%ju", text, code, (uintmax_t)status.st_ino);
        }
    }
    return text;
}

/* Returns the number of the first step that goes wrong. */
static int inspect_without_landlock(void *data, int channel)
{
    struct trial *trial = data;
    struct pool *pool = &trial->pool;
    const char *dir = trial->targets.readable;
    (void)channel;
    if (symlink(".", path_join(pool, dir, "new")) < 0)
        return 1;
    const char *with_openat2 = describe_opens(pool, dir);
    if (hide_landlock() < 0 || helper_confine(CONFINE_INSPECT, &(struct helper_access){0}) < 0)
        return 2;
    if (syscall(SYS_openat2, AT_FDCWD, "/", NULL, 0) >= 0 || errno != ENOSYS)
        return 3;
    static const int changes[] = {O_WRONLY, O_RDWR, O_TRUNC, O_CREAT};
    array_each(flags, changes) {
        if (fd_open_beneath(AT_FDCWD, path_join(pool, dir, "file"), *flags) >= 0)
            return 4;
    }
    return streq(describe_opens(pool, dir), with_openat2) ? 0 : 5;
}

static void without_landlock_an_inspecting_helper_opens_files_only_to_read(void **state)
{
    (void)state;
    assert_int_equal(run_helper(CONFINE_NONE, inspect_without_landlock, NULL), 0);
}

int main(void)
{
    escape_allow_tracing();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_attempt_works_without_a_confinement),
        cmocka_unit_test(each_attempt_fails_under_each_confinement),
        cmocka_unit_test(a_helper_that_reads_files_makes_no_socket_of_any_family),
        cmocka_unit_test(a_helper_can_use_what_its_confinement_gives),
        cmocka_unit_test(without_landlock_an_inspecting_helper_opens_files_only_to_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
