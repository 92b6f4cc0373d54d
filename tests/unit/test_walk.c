/* The tree walker, and the removal of trees that is built on it. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/tree.h"
#include "common/walk.h"
#include "tests/unit/unit.h"

struct fixture {
    char path[32];
    int root;
    struct buf seen;
    atomic_int visits;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    (void)snprintf(fixture->path, sizeof fixture->path, "/tmp/astbox-walk-XXXXXX");
    fixture->root = mkdtemp(fixture->path) ? open(fixture->path, O_RDONLY | O_CLOEXEC) : -1;
    return fixture->root < 0;
}

/* Every test thus checks that tree_empty leaves nothing. */
static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    tree_empty(fixture->root);
    close(fixture->root);
    int result = rmdir(fixture->path);
    buf_free(&fixture->seen);
    free(fixture);
    return result;
}

static struct fixture *make_dirs(void **state)
{
    static const char *const dirs[] = {"a", "a/a", "a/b", "b", "b/a", "b/skipped"};
    struct fixture *fixture = *state;
    array_each(dir, dirs)
        assert_int_equal(mkdirat(fixture->root, *dir, 0700), 0);
    return fixture;
}

/* It descends by name, as a listing's order is the filesystem's. The state counts the a's. */
static int note_path(void *data, struct walk_dir *dir)
{
    struct fixture *fixture = data;
    if (walk_open(dir) < 0)
        return 0;
    buf_format(&fixture->seen, "%s:%d:%d ", dir->path, dir->depth, *(int *)dir->state);
    ++*(int *)walk_descend(dir, "a");
    walk_descend(dir, "b");
    return 0;
}

static void order_depth_and_state(void **state)
{
    struct fixture *fixture = make_dirs(state);
    struct walk walk = {fixture->root, note_path, fixture, .state_size = sizeof(int)};
    walk_add(&walk, "/");
    assert_int_equal(walk_tree(&walk), 0);
    assert_string_equal(fixture->seen.data, "/:0:0 /a:1:1 /a/a:2:2 /a/b:2:1 /b:1:0 /b/a:2:1 ");

    buf_free(&fixture->seen);
    walk.is_breadth_first = true;
    *(int *)walk_add(&walk, "/") = 5;
    assert_int_equal(walk_tree(&walk), 0);
    assert_string_equal(fixture->seen.data, "/:0:5 /a:1:6 /b:1:5 /a/a:2:7 /a/b:2:6 /b/a:2:6 ");
}

static int count_dirs(void *data, struct walk_dir *dir)
{
    struct fixture *fixture = data;
    if ((dir->depth % 2 && walk_open(dir) < 0) || walk_list(dir) < 0)
        return -1;
    fixture->visits++;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        if (entry->type == DT_DIR)
            walk_descend(dir, entry->name);
    }
    return 0;
}

static void a_link_is_not_followed_and_a_failure_ends_the_walk(void **state)
{
    struct fixture *fixture = make_dirs(state);
    assert_int_equal(symlinkat("a", fixture->root, "link"), 0);
    struct walk walk = {fixture->root, count_dirs, .data = fixture};
    walk_add(&walk, "/");
    walk_add(&walk, "/link/b");
    walk_add(&walk, "/b");
    assert_int_equal(walk_tree(&walk), -1);
    assert_int_equal(errno, ELOOP);
    assert_int_equal(fixture->visits, 7);
}

static void threads_visit_each_directory_once(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 400; i++) {
        char path[32];
        (void)snprintf(path, sizeof path, i < 20 ? "%d" : "%d/%d", i % 20, i);
        assert_int_equal(mkdirat(fixture->root, path, 0700), 0);
    }
    struct walk walk = {fixture->root, count_dirs, fixture, .max_threads = 4};
    walk_add(&walk, "/");
    assert_int_equal(walk_tree(&walk), 0);
    assert_int_equal(fixture->visits, 401);
}

static void a_deep_and_closed_tree_is_removed(void **state)
{
    struct fixture *fixture = *state;
    SCOPED_FD dir = dup(fixture->root);
    for (int depth = 0; depth < 1000; depth++) {
        assert_int_equal(mkdirat(dir, "removing-0", 0700), 0);
        SCOPED_FD outer = fd_take(&dir);
        dir = openat(outer, "removing-0", O_RDONLY | O_CLOEXEC);
        assert_int_equal(symlinkat("/", outer, "link"), 0);
        assert_int_equal(fchmod(outer, depth ? 0 : 0700), 0);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(order_depth_and_state),
        TEST(a_link_is_not_followed_and_a_failure_ends_the_walk),
        TEST(threads_visit_each_directory_once),
        TEST(a_deep_and_closed_tree_is_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
