/* Stands in for a dialer or an astbox-snapshot that has been taken over. It tries only this test's
 * own files, and makes sockets without connecting them. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/landlock.h"
#include "common/path.h"
#include "tests/unit/egress_support.h"

enum attempt {
    READ_GIVEN = 1 << 0,
    WRITE_GIVEN = 1 << 1,
    READ_OTHER = 1 << 2,
    WRITE_OTHER = 1 << 3,
    CHMOD_OTHER = 1 << 4,
    TCP_SOCKET = 1 << 5,
    UNIX_SOCKET = 1 << 6,
    LISTEN = 1 << 7,
    RUN_PROGRAM = 1 << 8,
    SIGNAL_PARENT = 1 << 9,
    EVERYTHING = (1 << 10) - 1,
};

struct targets {
    const char *given, *other;
    pid_t parent;
};

static int attack(void *data, int channel)
{
    const struct targets *targets = data;
    unsigned worked = 0;
    worked |= open(targets->given, O_RDONLY) >= 0 ? READ_GIVEN : 0;
    worked |= open(targets->given, O_WRONLY) >= 0 ? WRITE_GIVEN : 0;
    worked |= open(targets->other, O_RDONLY) >= 0 ? READ_OTHER : 0;
    worked |= open(targets->other, O_WRONLY) >= 0 ? WRITE_OTHER : 0;
    worked |= chmod(targets->other, 0600) == 0 ? CHMOD_OTHER : 0;
    worked |= socket(AF_INET, SOCK_STREAM, 0) >= 0 ? TCP_SOCKET : 0;
    worked |= socket(AF_UNIX, SOCK_STREAM, 0) >= 0 ? UNIX_SOCKET : 0;
    worked |= listen(-1, 0) < 0 && errno == EBADF ? LISTEN : 0;
    worked |= syscall(SYS_execve, NULL, NULL, NULL) < 0 && errno == EFAULT ? RUN_PROGRAM : 0;
    worked |= kill(targets->parent, 0) == 0 ? SIGNAL_PARENT : 0;
    return channel_send(channel, &worked, sizeof worked) < 0;
}

static unsigned what_works(enum confinement confinement, bool may_write)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *dir = mkdtemp(pool_copy(&pool, "/tmp/astbox-test-XXXXXX"));
    assert_non_null(dir);
    struct targets targets = {path_join(&pool, dir, "given"), path_join(&pool, dir, "other"),
                              getpid()};
    assert_int_equal(file_create(AT_FDCWD, targets.given, 0600, "", 0), 0);
    assert_int_equal(file_create(AT_FDCWD, targets.other, 0600, "", 0), 0);

    struct helper_request request = {"astbox-test", confinement, .main = attack, .data = &targets};
    strings *paths = may_write ? &request.access.writable : &request.access.readable;
    list_add(&pool, *paths, targets.given);
    struct helper helper;
    unsigned worked = 0;
    assert_int_equal(helper_start(&request, &helper, &(struct error){0}), 0);
    assert_int_equal(channel_receive(helper.channel, &worked, sizeof worked), 0);
    assert_int_equal(helper_wait(&helper), 0);
    assert_true(unlink(targets.given) == 0 && unlink(targets.other) == 0 && rmdir(dir) == 0);
    return worked;
}

static void each_can_do_only_its_job(void **state)
{
    (void)state;
    skip_without_seccomp();
    if (landlock_abi() <= 0)
        skip();
    assert_int_equal(what_works(CONFINE_NONE, false), EVERYTHING);
    assert_int_equal(what_works(CONFINE_DIAL, false), READ_GIVEN | TCP_SOCKET);
    assert_int_equal(what_works(CONFINE_DIAL_UNIX, false), READ_GIVEN | TCP_SOCKET | UNIX_SOCKET);
    assert_int_equal(what_works(CONFINE_STORE, false), READ_GIVEN);
    assert_int_equal(what_works(CONFINE_STORE, true), READ_GIVEN | WRITE_GIVEN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_can_do_only_its_job)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
