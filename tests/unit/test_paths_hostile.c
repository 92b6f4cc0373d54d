/* Stands in for a scanner of protected paths that a workload has taken over. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/landlock.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/modules/rules/scanner.h"
#include "programs/paths/search.h"
#include "tests/unit/unit.h"

static struct pool pool;
static char top[] = "/tmp/astbox-paths-XXXXXX";
static const char *claim; /* relative to TOP; NULL to exit in silence */
static bool has_landlock;
static int missed; /* why a path could not be inspected */

static const char *at(const char *relative)
{
    return path_join(&pool, top, relative);
}

static bool is_confined(void)
{
    return socket(AF_UNIX, SOCK_STREAM, 0) < 0 && fork() < 0 && unlink(at("work/file")) < 0 &&
           (!has_landlock || (open(top, O_RDONLY) < 0 && open(at("work/file"), O_RDONLY) < 0));
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
int __wrap_paths_scanner_main(void *request, int channel);
int __wrap_paths_scanner_main(void *request, int channel)
{
    (void)request;
    if (!claim || !is_confined())
        return 1;
    paths_send(channel, (struct path_record){PATH_FOUND, .is_link = true}, at(claim));
    paths_send(channel, (struct path_record){.kind = PATH_DONE}, "");
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

static void note_found(void *found, const char *path)
{
    list_add(&pool, *(strings *)found, pool_copy(&pool, path));
}

static void note_missed(void *found, const char *path, int code)
{
    (void)found;
    (void)path;
    missed = code;
}

/* Returns how many paths were passed on, or -1 if the scan failed. */
static int scan(const char *relative)
{
    strings found = {0};
    struct path_scan job = {{.root = AT_FDCWD}, note_found, note_missed, &found};
    list_add(&pool, job.request.tops, at("work"));
    list_add(&pool, job.request.passed, at("work/granted"));
    claim = relative;
    return paths_scan(&job, &(struct error){0}) < 0 ? -1 : (int)found.count;
}

static void a_true_claim_is_passed_on_and_the_scanner_is_confined(void **state)
{
    skip_without_seccomp();
    (void)state;
    assert_int_equal(scan("work/.envrc"), 1);
}

static void a_false_claim_fails_the_scan(void **state)
{
    skip_without_seccomp();
    (void)state;
    static const char *const claims[] = {".envrc", "work/../.envrc", "work/file",
                                         "work/granted/.envrc", NULL};
    array_each(each, claims)
        assert_int_equal(scan(*each), -1);
    /* It would be protected if it were a link. */
    assert_int_equal(scan("work/.github"), 0);
}

static void a_claim_through_a_link_is_not_passed_on(void **state)
{
    skip_without_seccomp();
    (void)state;
    assert_int_equal(scan("work/up/.envrc"), 0);
    assert_int_equal(missed, ELOOP);
}

int main(void)
{
    static const char *const dirs[] = {"work", "work/granted", "work/.github"};
    static const char *const files[] = {".envrc", "work/.envrc", "work/file",
                                        "work/granted/.envrc"};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_true_claim_is_passed_on_and_the_scanner_is_confined),
        cmocka_unit_test(a_false_claim_fails_the_scan),
        cmocka_unit_test(a_claim_through_a_link_is_not_passed_on),
    };
    has_landlock = landlock_abi() > 0;
    SCOPED_FD root = mkdtemp(top) ? open(top, O_RDONLY | O_CLOEXEC) : -1;
    int result = root < 0;
    array_each(dir, dirs)
        result |= mkdirat(root, *dir, 0700);
    array_each(file, files)
        result |= file_create(root, *file, 0600, "", 0);
    if (result == 0 && symlinkat("..", root, "work/up") == 0)
        result = cmocka_run_group_tests(tests, NULL, NULL);
    tree_empty(root);
    return result != 0 || rmdir(top) < 0;
}
