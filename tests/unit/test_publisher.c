#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/modules/publish/publisher.h"
#include "tests/unit/unit.h"

enum {
    FEW_DESCRIPTORS = 64,
    PATIENCE_MS = 60000,
};

/* The kernel chose the port, so only the publisher's own listener can tell it. */
static int connect_client(void)
{
    for (int fd = STDERR_FILENO + 1; fd < FEW_DESCRIPTORS; fd++) {
        struct sockaddr_in at = {0};
        int listens = 0;
        if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) < 0 ||
            getsockname(fd, (struct sockaddr *)&at, &(socklen_t){sizeof at}) < 0 || !listens ||
            at.sin_family != AF_INET)
            continue;
        SCOPED_FD client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        return connect(client, (struct sockaddr *)&at, sizeof at) < 0 ? -1 : fd_take(&client);
    }
    return -1;
}

static bool is_readable(int fd, int milliseconds)
{
    return fd_wait(fd, POLLIN, milliseconds);
}

static void a_waiting_client_is_turned_away_once_init_supplies_no_sockets(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(loop_free) struct loop loop = {0};
    published_ports ports = {0};
    list_add(&pool, ports, (struct published_port){.inside = 8000, .origin = "--publish"});
    int ends[2];
    assert_int_equal(channel_open(ends), 0);
    struct publisher_request request = {&pool, &loop, &ports, .channel = ends[0]};
    struct publisher *publisher = NULL;
    struct error err;
    assert_int_equal(publisher_open(&request, &publisher, &err), 0);

    SCOPED_FD client = connect_client();
    assert_true(client >= 0);
    assert_int_equal(loop_step(&loop, 0, &err), 0);
    assert_false(is_readable(client, 0));

    fd_close(&ends[1]);
    assert_int_equal(loop_step(&loop, 0, &err), 0);
    assert_true(is_readable(client, PATIENCE_MS));
    assert_int_equal(read(client, &(char){0}, 1), -1);
    assert_int_equal(errno, ECONNRESET);
    assert_false(is_readable(loop.epoll, 0)); /* or the supervisor would spin */
    publisher_close(&publisher);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_waiting_client_is_turned_away_once_init_supplies_no_sockets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
