/* The sweep must find with a chart all that it finds without one. The scout is stepped by hand, so
 * that each change comes at the worst moment: after the directory has been listed. */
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
#include "launcher/modules/git/scout.h"
#include "launcher/modules/git/sweep.h"
#include "tests/unit/unit.h"

enum {
    UNNAMED_UID = 54321,
    EXIT_SKIPPED = 77, /* to Meson */
};

struct scene {
    struct pool pool;
    char top[32];
    const char *workspace; /* which is the current directory */
    struct prerun_state watch;
    struct git_scout *scout;
    const struct charted *chart;
};

static int set_up(void **state)
{
    struct scene *scene = *state = calloc(1, sizeof *scene);
    if (!scene || !mkdtemp(memcpy(scene->top, "/tmp/astbox-test-XXXXXX", 24)))
        return -1;
    scene->workspace = path_join(&scene->pool, scene->top, "work");
    list_add(&scene->pool, scene->watch.roots, scene->workspace);
    return mkdir(scene->workspace, 0700) < 0 ? -1 : chdir(scene->workspace);
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    SCOPED_FD top = open(scene->top, O_RDONLY | O_CLOEXEC);
    tree_empty(top);
    int result = rmdir(scene->top);
    git_scout_free(&scene->scout);
    pool_free(&scene->pool);
    free(scene);
    return result;
}

static void shell(struct scene *scene, const char *script)
{
    const char *plant = "plant() { mkdir -p $1/.git/hooks; : > $1/.git/hooks/pre-commit; }";
    const char *words[] = {"sh", "-ec", pool_format(&scene->pool, "%s; %s", plant, script), NULL};
    pid_t child = 0;
    int status = -1;
    assert_int_equal(posix_spawnp(&child, "sh", NULL, NULL, (char *const *)words, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static int64_t time_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_ns(now);
}

/* Once the clock that stamps files has moved on from all that is there. */
static void begin_run(struct scene *scene)
{
    struct stat status;
    if (stat(".", &status) == 0 && status.st_ctim.tv_nsec == 0)
        skip(); /* /tmp keeps times in whole seconds */
    for (int64_t now = time_on(CLOCK_REALTIME); time_on(CLOCK_REALTIME_COARSE) <= now;)
        usleep(500);
    scene->watch.since = time_on(CLOCK_REALTIME_COARSE);
    scene->watch.until = INT64_MAX;
    git_scout_free(&scene->scout);
    scene->scout = git_scout_new(&scene->watch);
}

static void list_everything(struct scene *scene)
{
    if (!git_scout_step(scene->scout))
        skip(); /* /tmp is on a filesystem that is not charted during a run */
    while (git_scout_step(scene->scout)) {
    }
}

/* Returns what the sweep takes with the chart, after which one with none must find no more. */
static struct quarantine end_run(struct scene *scene)
{
    const char *dir = pool_format(&scene->pool, "%s/%jd", scene->top, (intmax_t)scene->watch.since);
    struct quarantine taken = {.pool = &scene->pool, .dir = dir};
    scene->chart = git_scout_finish(scene->scout);
    git_sweep(&scene->watch, scene->chart, &taken);
    struct quarantine missed = taken;
    git_sweep(&scene->watch, NULL, &missed);
    assert_int_equal(missed.items.count, taken.items.count);
    return taken;
}

static bool is_passed_over(struct scene *scene, const char *name)
{
    const struct charted *dir = chart_find(chart_find(scene->chart, scene->workspace),
                                           path_join(&scene->pool, scene->workspace, name));
    return dir && dir->is_current && dir->is_plain;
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
    struct scene *scene = *state;
    array_each(trick, tricks) {
        shell(scene, "chmod -R u+rwx .; rm -rf ./*; mkdir -p a/b/c quiet; : > quiet/config");
        shell(scene, trick->before);
        begin_run(scene);
        list_everything(scene);
        shell(scene, trick->during);
        struct quarantine taken = end_run(scene);
        assert_int_equal(taken.items.count, 1);
        assert_string_equal(path_beneath(taken.items.items[0].path, scene->workspace),
                            trick->found);
        assert_true(is_passed_over(scene, "quiet"));
    }
}

static void test_a_link_in_place_of_a_listed_dir_is_not_followed(void **state)
{
    struct scene *scene = *state;
    shell(*state, "mkdir -p a/b/c; plant a/b/c");
    begin_run(scene);
    list_everything(scene);
    shell(scene, "mv a ../outside; ln -s ../outside a; echo >> a/b/c/.git/hooks/pre-commit");
    assert_int_equal(end_run(scene).items.count, 0);
    assert_false(is_passed_over(scene, "a"));
}

/* The test is linked with --wrap, to act between a directory's opening and its listing. */
static const char *moved_once_open;

DIR *__real_dir_from_fd(int fd);
DIR *__wrap_dir_from_fd(int fd);

DIR *__wrap_dir_from_fd(int fd)
{
    if (moved_once_open)
        assert_int_equal(rename(moved_once_open, "away"), 0);
    moved_once_open = NULL;
    return __real_dir_from_fd(fd);
}

static void test_a_dir_that_is_away_while_it_is_listed_is_found(void **state)
{
    struct scene *scene = *state;
    shell(scene, "mkdir -p r.git/modules/m; : > r.git/modules/m/config");
    begin_run(scene);
    for (int above = 0; above < 3; above++) {
        if (!git_scout_step(scene->scout))
            skip();
    }
    moved_once_open = "r.git";
    list_everything(scene);
    shell(scene, "mv away r.git; echo '[core] pager = x' >> r.git/modules/m/config");
    assert_int_equal(end_run(scene).items.count, 1);
}

static void test_another_dir_of_the_same_age_is_told_apart(void **state)
{
    struct scene *scene = *state;
    shell(scene, "mkdir -p a/twin z/twin");
    begin_run(scene);
    struct charter charter = {&scene->watch, .budget = SIZE_MAX};
    struct charted dir = {.path = path_join(&scene->pool, scene->workspace, "a")};
    if (!chart_early(&charter, &dir))
        skip();
    struct charted *twin = dir.dirs.items;
    struct stat other = {0};
    assert_true(chart_early(&charter, twin) && twin->is_steady && stat("z/twin", &other) == 0);
    twin->changed = timespec_ns(other.st_ctim);
    shell(scene, "mv a y; mv z a");
    chart_confirm(&charter, &dir);
    assert_false(twin->is_current);
    pool_free(&charter.pool);
}

static void test_a_time_from_within_the_run_proves_nothing(void **state)
{
    struct scene *scene = *state;
    begin_run(scene);
    shell(scene, "mkdir new");
    list_everything(scene);
    (void)end_run(scene);
    assert_false(is_passed_over(scene, "new"));
}

static void test_a_change_shows_though_the_clock_was_set_back(void **state)
{
    struct scene *scene = *state;
    shell(scene, "mkdir changed quiet");
    begin_run(scene);
    scene->watch.since += INT64_C(3600000000000);
    list_everything(scene);
    shell(scene, "mkdir changed/more");
    (void)end_run(scene);
    assert_false(is_passed_over(scene, "changed"));
    assert_true(is_passed_over(scene, "quiet"));
}

static void test_root_finds_a_rewritten_setuid_file(void **state)
{
    struct scene *scene = *state;
    if (geteuid() != 0)
        skip(); /* only root's sweep looks at files */
    shell(scene, "mkdir -p a/b; echo > a/b/program; chmod 4700 a/b/program");
    begin_run(scene);
    list_everything(scene);
    shell(scene, "echo >> a/b/program; chmod 4700 a/b/program");
    assert_int_equal(end_run(scene).items.count, 1);
}

static void test_other_filesystems_are_not_listed_during_the_run(void **state)
{
    struct scene *scene = *state;
    struct charter charter = {&scene->watch, .budget = SIZE_MAX};
    struct charted dir = {.path = "/proc"};
    assert_false(chart_early(&charter, &dir));
    assert_false(dir.is_listed);
}

static void test_what_is_over_the_budget_is_left_to_the_sweep(void **state)
{
    struct scene *scene = *state;
    shell(scene, "mkdir a b c d");
    struct charter charter = {&scene->watch, .budget = 3 * sizeof(struct charted)};
    struct charted dir = {.path = scene->workspace};
    chart_late(&charter, &dir);
    assert_in_range(dir.dirs.count, 1, 3);
    assert_false(dir.is_plain);
    pool_free(&charter.pool);
}

static const char *random_path(struct pool *pool, uint64_t *seed)
{
    const char *path = ".";
    for (unsigned depth = 1 + random_below(seed, 4); depth > 0; depth--)
        path = pool_format(pool, "%s/%u", path, random_below(seed, 4));
    return path;
}

/* Many of these fail, as a path is taken or missing. */
static void change_something(struct pool *pool, uint64_t *seed)
{
    const char *one = random_path(pool, seed);
    const char *other = random_path(pool, seed);
    unsigned kind = random_below(seed, 5);
    if (kind == 0)
        (void)file_create(AT_FDCWD, path_join(pool, one, ".git"), 0600, "gitdir: /", 9);
    else if (kind == 1)
        (void)mkdir(one, 0700);
    else if (kind == 2)
        (void)rename(one, other);
    else
        (void)renameat2(AT_FDCWD, one, AT_FDCWD, other, RENAME_EXCHANGE);
}

/* Odd runs have the real thread. The tree is wide enough for several to finish the chart. */
static void test_random_changes_hide_nothing(void **state)
{
    struct scene *scene = *state;
    shell(scene, "n='0 1 2 3'; mkdir -p $(for a in $n; do for b in $n; do for c in $n; do "
                 "for d in $n; do echo $a/$b/$c/$d; done; done; done; done) $(seq -f wide/%g 600)");
    uint64_t seed = 1;
    size_t found = 0;
    for (int run = 0; run < 20; run++) {
        begin_run(scene);
        if (run % 2)
            git_scout_start(scene->scout);
        for (int change = 0; change < 30; change++) {
            for (unsigned steps = random_below(&seed, 5 * (unsigned)run + 1);
                 run % 2 == 0 && steps > 0; steps--)
                (void)git_scout_step(scene->scout);
            change_something(&scene->pool, &seed);
        }
        found += end_run(scene).items.count;
    }
    assert_true(found >= 20);
}

int main(void)
{
#define scene_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        scene_test(test_a_trick_is_found),
        scene_test(test_a_link_in_place_of_a_listed_dir_is_not_followed),
        scene_test(test_a_dir_that_is_away_while_it_is_listed_is_found),
        scene_test(test_another_dir_of_the_same_age_is_told_apart),
        scene_test(test_a_time_from_within_the_run_proves_nothing),
        scene_test(test_a_change_shows_though_the_clock_was_set_back),
        scene_test(test_root_finds_a_rewritten_setuid_file),
        scene_test(test_other_filesystems_are_not_listed_during_the_run),
        scene_test(test_what_is_over_the_budget_is_left_to_the_sweep),
        scene_test(test_random_changes_hide_nothing),
    };
    SCOPED_FD root = fd_open_beneath(AT_FDCWD, "/", O_PATH);
    if (root < 0 && errno == ENOSYS) {
        (void)puts("skipped: this emulator has no openat2");
        return EXIT_SKIPPED;
    }
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    /* Root's look at every file would make up for some faults. */
    if (geteuid() == 0 && setuid(UNNAMED_UID) == 0)
        failed += cmocka_run_group_tests(tests, NULL, NULL);
    return failed;
}
