/* What a proxy that has been taken over can get from astbox-snapshot, and from the broker's policy.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/tree.h"
#include "launcher/modules/egress/config.h"
#include "launcher/modules/egress/plan.h"
#include "programs/snapshot/protocol/redact.h"
#include "programs/snapshot/server.h"
#include "tests/unit/unit.h"

#define ENTRY "https://example.com/a\tGET\t\t\t200\t0\t\t"
#define DIGEST_OF_X "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"

struct message {
    uint32_t kind, id;
    const char *bytes; /* NULL ends a list of them */
};

struct fixture {
    char path[32];
    int store;
    int proxy; /* its end of the last job's channel */
    struct error err;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = malloc(sizeof *fixture);
    *fixture = (struct fixture){"/tmp/astbox-test-XXXXXX", .proxy = -1};
    fixture->store = open(mkdtemp(fixture->path), O_RDONLY | O_DIRECTORY);
    return fixture->store < 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    tree_empty(fixture->store);
    fd_close(&fixture->store);
    fd_close(&fixture->proxy);
    int result = rmdir(fixture->path);
    free(fixture);
    return result;
}

/* Runs a job on the snapshot "s", for a proxy that says MESSAGES and then goes. */
static int play(struct fixture *fixture, enum job_kind kind, const struct message *messages)
{
    int stream[2];
    int control[2];
    assert_int_equal(channel_open(stream) | channel_open(control), 0);
    fd_close(&fixture->proxy);
    fixture->proxy = stream[0];
    for (; messages->bytes; messages++) {
        struct store_request request = {messages->kind, .id = messages->id};
        if (messages->kind == STORE_OPEN)
            memcpy(request.object.text, messages->bytes, strlen(messages->bytes));
        else
            request.length = (uint32_t)strlen(messages->bytes);
        assert_int_equal(channel_send(fixture->proxy, &request, sizeof request), 0);
        if (request.length > 0)
            assert_int_equal(channel_send(fixture->proxy, messages->bytes, request.length), 0);
    }
    assert_int_equal(shutdown(fixture->proxy, SHUT_WR) | channel_send(control[0], &(bool){true}, 1),
                     0);

    struct store_server server = {
        .job = {kind, .name = "s"}, control[1], fixture->store, stream[1], SNAPSHOT_UNSET};
    if (kind == JOB_REPLAY)
        assert_int_equal(
            snapshot_open(&server.pool, fixture->store, "s", &server.snapshot, &fixture->err), 0);
    int result = (kind == JOB_REPLAY ? serve_replay : recorder_run)(&server, &fixture->err);
    snapshot_close(&server.snapshot);
    pool_free(&server.pool);
    close(stream[1]);
    close(control[0]);
    close(control[1]);
    return result;
}

static const struct message honest[] = {
    {STORE_BEGIN, 7, ENTRY}, {STORE_PIECE, 7, "x"}, {STORE_END, 7, ""}, {0}};

static void a_recording_takes_only_what_is_in_order(void **state)
{
    static const struct message hostile[][4] = {
        {{STORE_PIECE, 0, "x"}},
        {{STORE_END, 0, ""}},
        {{STORE_BEGIN, MAX_OPEN_RECORDINGS, ENTRY}},
        {{STORE_BEGIN, 0, ENTRY}, {STORE_BEGIN, 0, ENTRY}},
        {{STORE_BEGIN, 0, ENTRY "\tset-cookie: a"}},
        {{STORE_BEGIN, 0, ENTRY "\tetag: a\rb"}},
        {{STORE_BEGIN, 0, "https://*.example.com/a\tGET\t\t\t200\t0\t\t"}},
        {{STORE_BEGIN, 0, "https://example.com/a\tPUT\t\t\t200\t0\t\t"}},
        {{STORE_BEGIN, 0, "https://example.com/a\tHEAD\t\t\t200\t0\t\t"},
         {STORE_PIECE, 0, "x"},
         {STORE_END, 0, ""}},
        {{STORE_OPEN, 0, DIGEST_OF_X}},
        {{STORE_NOTE, JOB_DONE, "x"}},
        {{99, 0, ""}},
    };
    struct fixture *fixture = *state;
    array_each(messages, hostile) {
        assert_int_equal(play(fixture, JOB_RECORD, *messages), -1);
        SCOPED_DIR store = opendir(fixture->path);
        assert_null(dir_next(store));
    }
    assert_int_equal(play(fixture, JOB_RECORD, honest), 0);
    assert_int_equal(faccessat(fixture->store, "s/objects/" DIGEST_OF_X, F_OK, 0), 0);
}

static void a_replay_gives_out_only_objects_and_only_to_read(void **state)
{
    static const struct message hostile[][2] = {
        {{STORE_OPEN, 0, "../manifest"}},
        {{STORE_OPEN, 0, "."}},
        {{STORE_BEGIN, 0, ENTRY}},
    };
    struct fixture *fixture = *state;
    assert_int_equal(play(fixture, JOB_RECORD, honest), 0);
    array_each(messages, hostile)
        assert_int_equal(play(fixture, JOB_REPLAY, *messages), -1);

    assert_int_equal(
        play(fixture, JOB_REPLAY, (struct message[]){{STORE_OPEN, 0, DIGEST_OF_X}, {0}}), 0);
    struct store_hello hello;
    SCOPED_FD manifest = -1;
    SCOPED_FD object = -1;
    assert_int_equal(channel_receive_fds(fixture->proxy, &hello, sizeof hello, &manifest, 1), 0);
    assert_int_equal(channel_receive_fds(fixture->proxy, &(char){0}, 1, &object, 1), 0);
    assert_int_equal(fcntl(manifest, F_GETFL) & O_ACCMODE, O_RDONLY);
    assert_int_equal(fcntl(object, F_GETFL) & O_ACCMODE, O_RDONLY);
}

extern const struct sock_fprog filter_proxy;

/* Sends a signal by way of WORD, from a process of its own. Returns how many heard it. */
static int wake_by(const uint32_t *word, const struct sock_fprog *filter)
{
    int status = 0;
    pid_t sender = fork();
    if (sender == 0) {
        if (filter && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
                       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) < 0))
            abort();
        syscall(SYS_exit_group, syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0));
    }
    assert_true(waitpid(sender, &status, 0) == sender && WIFEXITED(status));
    return (int8_t)WEXITSTATUS(status);
}

/* A futex needs no right to write: whoever maps the same file can wait on it, and be woken. */
static void two_proxies_cannot_signal_through_a_file_that_both_read(void **state)
{
    skip_without_seccomp();
    struct fixture *fixture = *state;
    assert_int_equal(play(fixture, JOB_RECORD, honest), 0);
    SCOPED_FD manifest = openat(fixture->store, "s/manifest", O_RDONLY);
    const uint32_t *word = mmap(NULL, sizeof *word, PROT_READ, MAP_SHARED, manifest, 0);
    pid_t listener = fork();
    if (listener == 0)
        _exit((int)syscall(SYS_futex, word, FUTEX_WAIT, *word, &(struct timespec){60, 0}));

    int has_name = 0;
    while (has_name == 0 && waitpid(listener, NULL, WNOHANG) == 0)
        has_name = wake_by(word, NULL);
    assert_int_equal(has_name, 1);
    assert_int_equal(waitpid(listener, NULL, 0), listener);
    assert_int_equal(wake_by(word, &filter_proxy), -1);
}

static void a_replay_is_allowed_no_connection_not_even_a_canary(void **state)
{
    struct fixture *fixture = *state;
    SCOPED(pool_free) struct pool pool = {0};
    struct destination host = {"example.com", PORT_HTTPS};
    struct egress_config config = {.snapshot = {SNAPSHOT_REPLAYED, .hosts = {&host, 1}}};
    struct egress_request request = {4, (const char *[]){NULL}, .dir = "/run",
                                     .canary_secret = "canary"};
    struct egress_plan plan;
    assert_int_equal(egress_plan(&pool, &config, &request, &plan, &fixture->err), 0);
    egress_pin_canaries(&pool, &plan, 1);
    const struct egress_config *planned = &plan.policy.config;
    assert_true(policy_replays(planned, host));
    assert_false(policy_allows(planned, host));
    assert_int_equal(planned->allowed.count + planned->routes.count + plan.exits.count, 0);
    assert_int_equal(planned->pins.count, 0);
}

/* The dialer takes an address for deliberate, and checks only what a name resolves to. */
static void any_host_covers_no_address_and_cannot_be_asked_for(void **state)
{
    static const char *const others[] = {"127.0.0.1", "10.0.0.1", "169.254.169.254", "localhost"};
    struct fixture *fixture = *state;
    SCOPED(pool_free) struct pool pool = {0};
    assert_true(host_matches(ANY_HOST, "example.com"));
    array_each(host, others)
        assert_false(host_matches(ANY_HOST, *host));
    assert_int_equal(config_add_allowed(&pool, &(struct egress_config){0}, ANY_HOST, &fixture->err),
                     -1);
}

static void redacted_urls_stay_apart_and_stay_as_they_are(void **state)
{
    (void)state;
    SCOPED(pool_free) struct pool pool = {0};
    const char *one = url_redact(&pool, "https://me:pw@example.com/a@b?v=1&page_token=o%6Ee");
    assert_string_equal(one, "https://example.com/a@b?v=1&page_token=redacted-7692c3ad3540bb80");
    assert_string_equal(url_redact(&pool, one), one);
    assert_string_not_equal(url_redact(&pool, "https://example.com/a@b?v=1&page_token=two"), one);
}

#define fixture_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_recording_takes_only_what_is_in_order),
        fixture_test(a_replay_gives_out_only_objects_and_only_to_read),
        fixture_test(two_proxies_cannot_signal_through_a_file_that_both_read),
        fixture_test(a_replay_is_allowed_no_connection_not_even_a_canary),
        fixture_test(any_host_covers_no_address_and_cannot_be_asked_for),
        cmocka_unit_test(redacted_urls_stay_apart_and_stay_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
