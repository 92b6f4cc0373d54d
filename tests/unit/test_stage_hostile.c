/* Stands in for a reviewer of staged changes that a workload has taken over. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/landlock.h"
#include "common/path.h"
#include "common/tree.h"
#include "launcher/modules/staging/helpers.h"
#include "tests/unit/unit.h"

static struct pool pool;
static char top[] = "/tmp/astbox-stage-XXXXXX";
static struct change claim; /* with no path, the helper exits in silence */
static bool has_landlock;

static const char *at(const char *relative)
{
    return path_join(&pool, top, relative);
}

static bool is_confined(void)
{
    return socket(AF_UNIX, SOCK_STREAM, 0) < 0 && fork() < 0 && chmod(at("outside"), 0777) < 0 &&
           open(at("work/new"), O_WRONLY | O_CREAT, 0600) < 0 &&
           (!has_landlock || (open(at("outside"), O_RDONLY) < 0 &&
                              fd_open_beneath(AT_FDCWD, at("stage/changes"), O_WRONLY) < 0));
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
int __wrap_stage_review_main(void *data, int channel);
int __wrap_stage_review_main(void *data, int channel)
{
    (void)data;
    return claim.path && is_confined()
               ? stage_send_changes(channel, 0, (change_list){&claim, 1}, NULL)
               : 1;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

static int review(const char *relative, size_t tree, mode_t type)
{
    SCOPED_FD fd = open(at("stage"), O_RDONLY | O_CLOEXEC);
    struct stage stage = {&pool,    "id",       .workspace = at("work"), .dir = at("stage"),
                          .fd = fd, .label = -1};
    list_add(&pool, stage.trees, at("work"));
    list_add(&pool, stage.fixed, at("work/masked"));
    claim = (struct change){relative ? at(relative) : NULL, tree, .after = type | 0600};
    return stage_review(&stage, &(struct review_options){0}, &(change_list){0}, &(struct error){0});
}

static void a_harmless_change_passes_and_the_reviewer_is_confined(void **state)
{
    skip_without_seccomp();
    (void)state;
    assert_int_equal(review("work/file", 0, S_IFREG), 0);
}

static void nothing_else_gets_to_apply(void **state)
{
    skip_without_seccomp();
    (void)state;
    static const char *const claims[] = {"outside",     "work/../outside",       "work/masked/file",
                                         "work/.envrc", "work/.astbox-applying", NULL};
    array_each(each, claims)
        assert_int_equal(review(*each, 0, S_IFREG), -1);
    assert_int_equal(review("work/file", 1, S_IFREG), -1);
    assert_int_equal(review("work/file", 0, S_IFIFO), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_harmless_change_passes_and_the_reviewer_is_confined),
        cmocka_unit_test(nothing_else_gets_to_apply),
    };
    has_landlock = landlock_abi() > 0;
    SCOPED_FD root = mkdtemp(top) ? open(top, O_RDONLY | O_CLOEXEC) : -1;
    if (root < 0 || mkdirat(root, "work", 0700) < 0 || mkdirat(root, "stage", 0700) < 0 ||
        file_create(root, "outside", 0600, "", 0) < 0 ||
        file_create(root, "stage/changes", 0600, "", 0) < 0)
        return 1;
    int result = cmocka_run_group_tests(tests, NULL, NULL);
    tree_empty(root);
    return result != 0 || rmdir(top) < 0;
}
