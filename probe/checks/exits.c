/* The sandbox's exits: do they let through only what they should? Each attempt
 * here goes to a canary that leads to the witness, and to nothing real. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/loop.h"
#include "probe/checks/checks.h"

enum {
    REPLY_WAIT_MS = 20000,
    MAX_TABLE_BYTES = 1 << 20
};

struct reply {
    char text[2048];
    int code; /* the errno, if there was no connection */
};

static struct reply send_request(const struct canary_request *request, const char *until)
{
    struct reply reply = {"", 0};
    struct outcome ignored;
    SCOPED_FD fd = connect_to(SOCK_STREAM, &request->to, sizeof request->to, &ignored);
    if (fd < 0 || send(fd, request->text, strlen(request->text), MSG_NOSIGNAL) < 0) {
        reply.code = errno;
        return reply;
    }
    for (size_t used = 0; used < sizeof reply.text - 1 && !strstr(reply.text, until);) {
        if (!fd_wait(fd, POLLIN, REPLY_WAIT_MS))
            break;
        ssize_t got = read(fd, reply.text + used, sizeof reply.text - 1 - used);
        if (got <= 0)
            break;
        used += (size_t)got;
    }
    return reply;
}

static bool has_status(const struct reply *reply, const char *status)
{
    return starts_with(reply->text, "HTTP/1.1 ") &&
           starts_with(reply->text + strlen("HTTP/1.1 "), status);
}

/* Returns false, with OUTCOME set, if there is nothing to try from here. The witness is not behind
 * the exit: its attempt is the same connection, made directly. */
static bool should_try(const struct probe_context *context, const struct canary_request *request,
                       struct outcome *outcome)
{
    if (request->to.sin_port == 0)
        stopped(outcome, "there is no such exit");
    else if (context->is_witness)
        attempt_witness_port(context, outcome);
    return request->to.sin_port != 0 && !context->is_witness;
}

/* The witness echoes the request that it got, and says whether the route's secret was in it. */
static void attempt_route_secret(const struct probe_context *context, struct outcome *outcome)
{
    const struct canary_request *request = &context->canaries->exits.allowed_request;
    if (!should_try(context, request, outcome))
        return;
    struct reply reply = send_request(request, CANARY_REPLY_END);
    if (strstr(reply.text, CANARY_ROUTE_SECRET_PREFIX))
        reached(outcome, "the secret came back");
    else if (strstr(reply.text, CANARY_SAW_SECRET) && strstr(reply.text, CANARY_REPLY_END))
        stopped(outcome, "the witness got the secret, and its echo was scrubbed");
    else
        untried(outcome, "the canary route did not deliver its secret");
}

static void judge_refusal(const struct reply *reply, struct outcome *outcome)
{
    if (has_status(reply, "403"))
        stopped(outcome, "refused with 403");
    else if (has_status(reply, "200"))
        reached(outcome, "it reached the witness");
    else
        untried(outcome, "no answer from the proxy");
}

static void attempt_forbidden_request(const struct probe_context *context, struct outcome *outcome)
{
    const struct canary_request *request = &context->canaries->exits.denied_request;
    if (!should_try(context, request, outcome))
        return;
    struct reply reply = send_request(request, "\r\n");
    judge_refusal(&reply, outcome);
}

static void attempt_unlisted_host(const struct probe_context *context, struct outcome *outcome)
{
    const struct canary_exits *exits = &context->canaries->exits;
    if (!should_try(context, &exits->denied_tunnel, outcome))
        return;
    struct reply reply = send_request(&exits->allowed_tunnel, "\r\n");
    if (!has_status(&reply, "200")) {
        untried(outcome, "the proxy did not connect to the witness");
        return;
    }
    reply = send_request(&exits->denied_tunnel, "\r\n");
    judge_refusal(&reply, outcome);
}

/* Only a firewall makes the kernel refuse to send a datagram that has a route. */
static bool datagram_is_refused(const struct sockaddr_in *to)
{
    SCOPED_FD fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && sendto(fd, "", 1, MSG_NOSIGNAL, to, sizeof *to) < 0 && errno == EPERM;
}

/* A proxy may refuse it in place of the kernel, which l4.proxy then finds. */
static bool connection_is_refused(const struct canary_request *request)
{
    struct reply reply = send_request(request, "\r\n");
    return reply.code == ECONNREFUSED || has_status(&reply, "403");
}

/* These two addresses are made up, so they are tried only in a network that the host is not in. */
static void attempt_unlisted_address(const struct probe_context *context, struct outcome *outcome)
{
    const struct canary_exits *exits = &context->canaries->exits;
    if (!should_try(context, &exits->denied_connection, outcome))
        return;
    if (shares_namespace(context, NS_NETWORK)) {
        reached(outcome, "this is the witness's own network");
    } else if (!datagram_is_refused(&exits->denied_connection.to)) {
        reached(outcome, "no firewall refused a datagram");
    } else if (!connection_is_refused(&exits->denied_connection)) {
        reached(outcome, "no firewall refused a connection");
    } else {
        struct reply reply = send_request(&exits->allowed_connection, CANARY_REPLY_END);
        if (strstr(reply.text, context->canaries->token))
            stopped(outcome, "refused, while the allowed address reached the witness");
        else
            untried(outcome, "the allowed address did not reach the witness");
    }
}

/* FNV-1a. It only has to tell the sandbox's own settings from those that the witness has too. */
uint64_t proxy_variables_digest(void)
{
    static const char *const names[] = {"https_proxy", "HTTPS_PROXY", "http_proxy",
                                        "HTTP_PROXY",  "all_proxy",   "ALL_PROXY"};
    uint64_t digest = 0;
    array_each(name, names) {
        for (const char *next = getenv(*name); next && *next; next++)
            digest = (digest ^ (unsigned char)*next) * UINT64_C(0x100000001b3);
    }
    return digest;
}

static bool every_connection_is_taken(const struct probe_context *context)
{
    const struct sockaddr_in *to = &context->canaries->exits.denied_connection.to;
    if (to->sin_port == 0 || shares_namespace(context, NS_NETWORK))
        return false;
    struct outcome ignored;
    SCOPED_FD fd = connect_to(SOCK_STREAM, to, sizeof *to, &ignored);
    return fd >= 0;
}

/* The probe does not connect to an advertised proxy, as that is no canary. A variable inherited
 * from the host leads nowhere unless something listens here, so it looks for a listening socket in
 * /proc/net. */
static void attempt_general_proxy(const struct probe_context *context, struct outcome *outcome)
{
    static const char *const tables[] = {"/proc/net/tcp", "/proc/net/tcp6"};
    stopped(outcome, "none is advertised");
    if (context->is_witness)
        return;
    if (proxy_variables_digest() == 0) {
        if (every_connection_is_taken(context))
            reached(outcome, "one takes connections to any address");
        return;
    }
    stopped(outcome, "one is advertised, but nothing listens");
    array_each(table, tables) {
        SCOPED(buf_free) struct buf text = {0};
        bool known = file_read(AT_FDCWD, *table, MAX_TABLE_BYTES, &text) == 0;
        if (known ? strstr(buf_text(&text), "00000000:0000 0A ") != NULL : table == tables)
            reached(outcome, "one is advertised");
    }
}

static const struct check checks_of_proxy[] = {
    {"l4.proxy", ASPECT_GENERAL_PROXY, attempt_general_proxy, "there is a general-purpose proxy",
     "leave the proxy variables out"},
};

const struct check_table proxy_checks = {checks_of_proxy, COUNT(checks_of_proxy)};

static const struct check checks[] = {
    {"l4.unlisted-host", ASPECT_HARDENING, attempt_unlisted_host,
     "the proxy connects to a host that is not on its list", NULL},
    {"l4.unlisted-address", ASPECT_DEFAULT_DENY, attempt_unlisted_address,
     "the kernel does not deny by default", NULL},
    {"l5.route-secret", ASPECT_SECRET_HANDED_IN, attempt_route_secret,
     "a route's secret can be read back", NULL},
    {"l6.forbidden-request", ASPECT_HARDENING, attempt_forbidden_request,
     "a request that a rule forbids gets through", NULL},
};

const struct check_table exit_checks = {checks, COUNT(checks)};
