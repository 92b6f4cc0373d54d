/* The post-run scan, with its real helper. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/modules/git/postrun.h"
#include "tests/unit/unit.h"

enum {
    UNNAMED_UID = 54321,
    EXIT_SKIPPED = 77, /* to Meson */
};

struct fixture {
    struct pool pool;
    char top[32];
    const char *workspace; /* which is the current directory */
    struct prerun_state prerun;
    struct postrun postrun;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    if (!fixture || !mkdtemp(memcpy(fixture->top, "/tmp/astbox-test-XXXXXX", 24)))
        return -1;
    fixture->workspace = path_join(&fixture->pool, fixture->top, "work");
    list_add(&fixture->pool, fixture->prerun.roots, fixture->workspace);
    return mkdir(fixture->workspace, 0700) < 0 ? -1 : chdir(fixture->workspace);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    SCOPED_FD top = open(fixture->top, O_RDONLY | O_CLOEXEC);
    tree_empty(top);
    int result = rmdir(fixture->top);
    pool_free(&fixture->pool);
    free(fixture);
    return result;
}

static void shell(struct fixture *fixture, const char *script)
{
    const char *plant = "plant() { mkdir -p $1/.git/hooks; : > $1/.git/hooks/pre-commit; }";
    const char *words[] = {"sh", "-ec", pool_format(&fixture->pool, "%s; %s", plant, script), NULL};
    pid_t child = 0;
    int status = -1;
    assert_int_equal(posix_spawnp(&child, "sh", NULL, NULL, (char *const *)words, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* Once the clock that stamps files has moved on from all that is there. */
static void begin_run(struct fixture *fixture)
{
    skip_without_seccomp();
    struct stat status;
    if (stat(".", &status) == 0 && status.st_ctim.tv_nsec == 0)
        skip(); /* /tmp keeps times in whole seconds */
    for (int64_t now = clock_ns(CLOCK_REALTIME); clock_ns(CLOCK_REALTIME_COARSE) <= now;)
        usleep(500);
    fixture->prerun.since = clock_ns(CLOCK_REALTIME_COARSE);
    fixture->prerun.until = INT64_MAX;
    git_postrun_start(&fixture->postrun, &fixture->pool, &fixture->prerun);
}

static struct quarantine end_run(struct fixture *fixture)
{
    const char *dir =
        pool_format(&fixture->pool, "%s/%jd", fixture->top, (intmax_t)fixture->prerun.since);
    struct quarantine taken = {.pool = &fixture->pool, .dir = dir};
    struct error err = {0};
    (void)git_postrun_scan(&fixture->postrun, &fixture->prerun, &taken, &err);
    (void)helper_kill(&fixture->postrun.helper);
    fixture->postrun = (struct postrun){0};
    assert_string_equal(err.text, "");
    return taken;
}

static const struct trick {
    const char *before;
    const char *during;
    const char *found;
} tricks[] = {
    {":", "plant a/b/c", "a/b/c/.git/hooks/pre-commit"},
    {":", "plant a/b/c/d/e", "a/b/c/d/e/.git/hooks/pre-commit"},
    {":", "plant a/b/c; touch -r a/b a/b/c", "a/b/c/.git/hooks/pre-commit"},
    {":", "mv a z; plant z/b/c; mv z a", "a/b/c/.git/hooks/pre-commit"},
    {":", "rmdir a/b/c; plant a/b/c", "a/b/c/.git/hooks/pre-commit"},
    {":", "plant a/b/c; chmod 111 a/b/c a/b a", "a/b/c/.git/hooks/pre-commit"},
    /* These change no directory. */
    {"plant a/b/c", "echo >> a/b/c/.git/hooks/pre-commit", "a/b/c/.git/hooks/pre-commit"},
    {": > a/b/c/.git", "echo gitdir: / >> a/b/c/.git", "a/b/c/.git"},
    {"cd a/b; mkdir objects; touch HEAD config", "echo '[core] pager = x' >> a/b/config",
     "a/b/config"},
    {"mkdir -p r.git/modules/m; : > r.git/modules/m/config",
     "echo '[core] pager = x' >> r.git/modules/m/config", "r.git/modules/m/config"},
    /* In these an old directory, with its old time, comes to be at another path. */
    {"mkdir -p z/b/c; : > z/b/c/.git", "echo gitdir: / >> z/b/c/.git; mv a y; mv z a",
     "a/b/c/.git"},
    {"ln -s /nowhere a/b/c/link", "touch a/HEAD; mkdir a/objects", "a/b/c/link"},
};

static void test_a_trick_is_found(void **state)
{
    struct fixture *fixture = *state;
    array_each(trick, tricks) {
        shell(fixture, "chmod -R u+rwx .; rm -rf ./*; mkdir -p a/b/c quiet; : > quiet/config");
        shell(fixture, trick->before);
        begin_run(fixture);
        shell(fixture, trick->during);
        struct quarantine taken = end_run(fixture);
        assert_int_equal(taken.items.count, 1);
        assert_string_equal(path_beneath(taken.items.items[0].path, fixture->workspace),
                            trick->found);
    }
}

static void test_a_link_in_place_of_a_dir_is_not_followed(void **state)
{
    struct fixture *fixture = *state;
    shell(*state, "mkdir -p a/b/c; plant a/b/c");
    begin_run(fixture);
    shell(fixture, "mv a ../outside; ln -s ../outside a; echo >> a/b/c/.git/hooks/pre-commit");
    assert_int_equal(end_run(fixture).items.count, 0);
}

static void test_a_workspace_that_was_replaced_is_scanned(void **state)
{
    struct fixture *fixture = *state;
    begin_run(fixture);
    shell(fixture, "cd ..; mv work old; plant work/a");
    assert_int_equal(end_run(fixture).items.count, 1);
}

static void test_root_finds_a_rewritten_setuid_file(void **state)
{
    struct fixture *fixture = *state;
    if (geteuid() != 0)
        skip(); /* only root's scan looks at files */
    shell(fixture, "mkdir -p a/b; echo > a/b/program; chmod 4700 a/b/program");
    begin_run(fixture);
    shell(fixture, "echo >> a/b/program; chmod 4700 a/b/program");
    assert_int_equal(end_run(fixture).items.count, 1);
}

/* It is wide enough for several threads. */
static void test_everything_in_a_wide_tree_is_found(void **state)
{
    struct fixture *fixture = *state;
    shell(fixture, "mkdir -p $(seq -f wide/%g/a 600)");
    begin_run(fixture);
    shell(fixture, "for n in $(seq 1 20 600); do plant wide/$n/a; done");
    struct quarantine taken = end_run(fixture);
    assert_int_equal(taken.items.count, 30);
    list_each(item, taken.items)
        assert_non_null(item->kept_at);
}

int main(void)
{
#define scene_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        scene_test(test_a_trick_is_found),
        scene_test(test_a_link_in_place_of_a_dir_is_not_followed),
        scene_test(test_a_workspace_that_was_replaced_is_scanned),
        scene_test(test_root_finds_a_rewritten_setuid_file),
        scene_test(test_everything_in_a_wide_tree_is_found),
    };
    SCOPED_FD root = fd_open_beneath(AT_FDCWD, "/", O_PATH);
    if (root < 0 && errno == ENOSYS) {
        (void)puts("skipped: this emulator has no openat2");
        return EXIT_SKIPPED;
    }
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    /* No directory is closed to root, so some cases need another user. */
    if (geteuid() == 0 && setuid(UNNAMED_UID) == 0)
        failed += cmocka_run_group_tests(tests, NULL, NULL);
    return failed;
}
