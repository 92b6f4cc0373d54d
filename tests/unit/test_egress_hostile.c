/* Stands in for a proxy that has been taken over: against the broker, and against the jail.
 * Whatever it tries is aimed at this test's own listeners and processes. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/modules/egress/broker.h"
#include "tests/unit/egress_support.h"

enum {
    PATIENCE_MS = 20000,
    NOBODY = 65534
};

struct server {
    int fd;
    union socket_address at;
    uint16_t port;
};

struct fixture {
    struct pool pool;
    struct server allowed, forbidden;
    struct egress_config config;
    struct broker broker;
    int proxy; /* the hostile end */
    pid_t test;
    struct error err;
};

static struct server start_server(void)
{
    struct server listener = {.fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
    assert_true(address_parse("127.0.0.1", 0, &listener.at));
    assert_int_equal(bind(listener.fd, &listener.at.any, sizeof listener.at), 0);
    assert_int_equal(listen(listener.fd, 128), 0);
    assert_int_equal(getsockname(listener.fd, &listener.at.any, &(socklen_t){sizeof listener.at}),
                     0);
    listener.port = ntohs(listener.at.v4.sin_port);
    return listener;
}

static bool was_reached(const struct server *listener)
{
    SCOPED_FD connection = accept(listener->fd, NULL, NULL);
    return connection >= 0;
}

static void open_broker(struct fixture *fixture)
{
    int ends[2];
    assert_int_equal(channel_open(ends), 0);
    fixture->proxy = ends[1];
    assert_int_equal(broker_open(&fixture->broker, &fixture->config, &(struct upstream_proxies){0},
                                 ends[0], &fixture->err),
                     0);
}

static void close_broker(struct fixture *fixture)
{
    broker_close(&fixture->broker);
    fd_close(&fixture->proxy);
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = test_calloc(1, sizeof *fixture);
    fixture->allowed = start_server();
    fixture->forbidden = start_server();
    fixture->test = getpid();
    fixture->config = config_of(
        &fixture->pool,
        pool_format(
            &fixture->pool,
            "network: {allow: ['ok.example:%u', 'localhost:%u', 'a.canary.astbox.invalid:%u'],"
            " resolve: {'*.example': 127.0.0.1, '*.invalid': 127.0.0.1}}",
            fixture->allowed.port, fixture->forbidden.port, fixture->forbidden.port));
    open_broker(fixture);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    close_broker(fixture);
    close(fixture->allowed.fd);
    close(fixture->forbidden.fd);
    pool_free(&fixture->pool);
    test_free(fixture);
    return 0;
}

/* Returns the connection that the broker hands over, or -1. */
static int dial(struct fixture *fixture, const char *host, uint16_t port)
{
    struct proxy_message report = {.kind = PROXY_DIAL, .port = port};
    struct broker_message answer;
    int fd = -1;
    (void)snprintf(report.host, sizeof report.host, "%s", host);
    assert_int_equal(channel_send(fixture->proxy, &report, sizeof report), 0);
    while (!fd_wait(fixture->proxy, POLLIN, 0)) {
        assert_true(broker_wait(&fixture->broker, PATIENCE_MS));
        assert_int_equal(broker_serve(&fixture->broker, &fixture->err), 0);
    }
    assert_int_equal(channel_receive_fds(fixture->proxy, &answer, sizeof answer, &fd, 1), 0);
    assert_int_equal(answer.refused, fd < 0);
    return fd;
}

static void the_broker_dials_only_what_the_profile_allows(void **state)
{
    skip_without_seccomp();
    struct fixture *fixture = *state;
    SCOPED_FD allowed = dial(fixture, "ok.example", fixture->allowed.port);
    SCOPED_FD canary = dial(fixture, "a.canary.astbox.invalid", fixture->forbidden.port);
    assert_true(allowed >= 0 && was_reached(&fixture->allowed));
    assert_true(canary >= 0 && was_reached(&fixture->forbidden));

    fixture->broker.canaries_closed = true;
    static const char *const hosts[] = {"ok.example", "other.example", "127.0.0.1", "localhost",
                                        "a.canary.astbox.invalid"};
    array_each(host, hosts)
        assert_int_equal(dial(fixture, *host, fixture->forbidden.port), -1);
    assert_int_equal(dial(fixture, "sub.ok.example", fixture->allowed.port), -1);
    assert_false(was_reached(&fixture->forbidden) || was_reached(&fixture->allowed));
}

static void any_other_message_ends_the_run(void **state)
{
    struct fixture *fixture = *state;
    struct proxy_message reports[] = {
        {.kind = PROXY_DIAL, .port = 1},
        {.kind = PROXY_DIAL, .port = 1, .host = "*.example"},
        {.kind = PROXY_DIAL, .port = 1, .host = "a\r\nb.example"},
        {.kind = PROXY_DIAL, .host = "ok.example"},
        {.kind = PROXY_DONE, .host = "ok.example"},
        {.kind = 99, .host = "ok.example"},
    };
    memset(reports[0].host, 'a', sizeof reports[0].host);
    array_each(report, reports) {
        assert_int_equal(channel_send(fixture->proxy, report, sizeof *report), 0);
        assert_int_equal(broker_serve(&fixture->broker, &fixture->err), -1);
    }
    assert_int_equal(channel_send(fixture->proxy, "short", 5), 0);
    assert_int_equal(broker_serve(&fixture->broker, &fixture->err), -1);
}

static void a_proxy_that_floods_and_never_reads_cannot_block_the_supervisor(void **state)
{
    struct fixture *fixture = *state;
    const struct proxy_message report = {.kind = PROXY_DIAL, .port = 1, .host = "other.example"};
    int result = 0;
    for (int i = 0; i < 100000 && result == 0; i++) {
        assert_int_equal(channel_send(fixture->proxy, &report, sizeof report), 0);
        result = broker_serve(&fixture->broker, &fixture->err);
    }
    assert_mentions(fixture->err.text, "the proxy takes no more messages");
}

static void too_many_dials_at_once_end_the_run(void **state)
{
    struct fixture *fixture = *state;
    const struct proxy_message report = {
        .kind = PROXY_DIAL, .port = fixture->allowed.port, .host = "ok.example"};
    fixture->broker.open_dials = MAX_OPEN_DIALS;
    assert_int_equal(channel_send(fixture->proxy, &report, sizeof report), 0);
    assert_int_equal(broker_serve(&fixture->broker, &fixture->err), -1);
    assert_mentions(fixture->err.text, "connections at once");
}

static void a_malformed_answer_from_the_dialer_ends_the_run(void **state)
{
    struct fixture *fixture = *state;
    struct dial_result results[] = {
        {.host = "ok.example"}, /* nothing was asked */
        {.host = "a\r\nb.example"},
        {.host = ""},
        {.host = "ok.example"},
    };
    memset(results[2].host, 'a', sizeof results[2].host);
    memset(results[3].problem, 'a', sizeof results[3].problem);
    int ends[2];
    assert_int_equal(channel_open(ends), 0);
    SCOPED_FD hostile = ends[0];
    fixture->broker.dialer.channel = ends[1];
    array_each(result, results) {
        fixture->broker.open_dials = result != results;
        assert_int_equal(channel_send(hostile, result, sizeof *result), 0);
        assert_int_equal(broker_serve(&fixture->broker, &fixture->err), -1);
        assert_mentions(fixture->err.text, "the dialer sent a malformed message");
    }
    fd_close(&fixture->broker.dialer.channel);
}

enum attempt {
    OPEN_FILE,
    MAKE_SOCKET,
    SIGNAL_PARENT,
    RUN_PROGRAM,
    MAP_CODE,
    RECONNECT,
    FAST_OPEN,
    ATTEMPTS,
};

/* The last two reuse what every proxy holds: a socket in the host's network namespace. */
static int attack(void *context, int channel)
{
    const struct fixture *fixture = context;
    const union socket_address *target = &fixture->forbidden.at;
    int held[2];
    if (channel_receive_fds(channel, &(char){0}, 1, held, COUNT(held)) < 0)
        return -1;
    const bool worked[ATTEMPTS] = {
        [OPEN_FILE] = syscall(SYS_openat, AT_FDCWD, "/", O_RDONLY) >= 0,
        [MAKE_SOCKET] = socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
        [SIGNAL_PARENT] = kill(fixture->test, 0) == 0,
        [RUN_PROGRAM] = syscall(SYS_execve, NULL, NULL, NULL) < 0 && errno == EFAULT,
        [MAP_CODE] = mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED,
        [RECONNECT] = connect(held[0], &target->any, sizeof *target) == 0,
        [FAST_OPEN] = sendto(held[1], "", 1, MSG_FASTOPEN, &target->any, sizeof *target) == 1 ||
                      errno == EOPNOTSUPP,
    };
    return channel_send(channel, worked, sizeof worked);
}

static void expect_attempts(struct fixture *fixture, const struct jail *jail, bool to_work)
{
    struct helper helper;
    const struct helper_request unconfined = {"unconfined", .main = attack, .data = fixture};
    assert_int_equal(jail ? jail_start_function(jail, attack, fixture, &helper, &fixture->err)
                          : helper_start(&unconfined, &helper, &fixture->err),
                     0);
    SCOPED_FD first = socket(AF_INET, SOCK_STREAM, 0);
    SCOPED_FD second = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(channel_send_fds(helper.channel, "", 1, (int[]){first, second}, 2), 0);
    bool worked[ATTEMPTS];
    assert_int_equal(channel_receive(helper.channel, worked, sizeof worked), 0);
    assert_int_equal(helper_wait(&helper), 0);
    array_each(each, worked)
        assert_int_equal(*each, to_work);
    assert_int_equal(was_reached(&fixture->forbidden), to_work);
}

static void the_jail_stops_what_works_outside_it(void **state)
{
    struct fixture *fixture = *state;
    skip_without_seccomp();
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, 1);
    struct jail jail = {true, abi > 0 ? (int)abi : 0, geteuid() == 0, NOBODY, NOBODY};
    expect_attempts(fixture, &jail, false);
    /* On a host with neither namespaces nor Landlock, the filter holds alone. */
    jail.namespaces = false;
    jail.landlock_abi = 0;
    expect_attempts(fixture, &jail, false);
    expect_attempts(fixture, NULL, true);
}

#define fixture_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(the_broker_dials_only_what_the_profile_allows),
        fixture_test(any_other_message_ends_the_run),
        fixture_test(a_proxy_that_floods_and_never_reads_cannot_block_the_supervisor),
        fixture_test(too_many_dials_at_once_end_the_run),
        fixture_test(a_malformed_answer_from_the_dialer_ends_the_run),
        fixture_test(the_jail_stops_what_works_outside_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
