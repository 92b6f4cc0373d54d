/* Stands in for a scanner of protected paths that a workload has taken over. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/landlock.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/modules/rules/planted.h"
#include "programs/paths/search.h"
#include "tests/unit/unit.h"

static struct pool pool;
static char top[] = "/tmp/astbox-paths-XXXXXX";
static const char *claim; /* relative to TOP; NULL to exit in silence */
static bool has_landlock;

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

static struct quarantine scan(const char *relative)
{
    struct prerun_state prerun = {.until = INT64_MAX};
    struct quarantine quarantine = {&pool, .dir = at("quarantine")};
    list_add(&pool, prerun.protected_roots, at("work"));
    list_add(&pool, prerun.protected_passed, at("work/granted"));
    claim = relative;
    planted_quarantine(&prerun, AT_FDCWD, prerun.protected_roots, &quarantine);
    return quarantine;
}

static void a_true_claim_is_acted_on_and_the_scanner_is_confined(void **state)
{
    skip_without_seccomp();
    (void)state;
    struct quarantine quarantine = scan("work/.envrc");
    assert_int_equal(quarantine.items.count, 1);
    assert_non_null(quarantine.items.items[0].kept_at);
}

static void a_false_claim_moves_nothing_and_is_reported(void **state)
{
    skip_without_seccomp();
    (void)state;
    static const char *const claims[] = {".envrc",    "work/../.envrc",      "work/up/.envrc",
                                         "work/file", "work/granted/.envrc", NULL};
    array_each(each, claims) {
        struct quarantine quarantine = scan(*each);
        assert_int_equal(quarantine.items.count, 1);
        assert_null(quarantine.items.items[0].kept_at);
        assert_contains(quarantine.items.items[0].reason, "could not be inspected");
    }
    /* It would be protected if it were a link. */
    assert_int_equal(scan("work/.github").items.count, 0);
}

int main(void)
{
    static const char *const dirs[] = {"work", "work/granted", "work/.github"};
    static const char *const files[] = {".envrc", "work/.envrc", "work/file",
                                        "work/granted/.envrc"};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_true_claim_is_acted_on_and_the_scanner_is_confined),
        cmocka_unit_test(a_false_claim_moves_nothing_and_is_reported),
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
