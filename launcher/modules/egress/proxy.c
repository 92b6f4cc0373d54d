/* The life of one run's proxy, as the supervisor sees it. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/modules/egress/internal.h"
#include "launcher/modules/egress/sources.h"

enum {
    START_MS = 30000
};

struct jail proxy_jail(const struct host *host)
{
    return (struct jail){
        .namespaces = !host->why_no_namespaces,
        .landlock_abi = host->landlock_abi,
        .change_user = host->is_root,
        .uid = host->unprivileged_id,
        .gid = host->unprivileged_id,
    };
}

/* If ERR is about a broken channel, replaces it with how the proxy ended. */
static int explain(struct egress *egress, struct error *err)
{
    egress->is_serving = false;
    if ((err->code != EPIPE && err->code != ECONNRESET) || !helper_is_started(&egress->proxy))
        return -1;
    int status = helper_kill(&egress->proxy);
    char output[1024] = "";
    ssize_t length = read(egress->diagnostics, output, sizeof output - 1);
    if (length > 0 && output[length - 1] == '\n')
        output[length - 1] = '\0';
    if (WIFEXITED(status) && length > 0)
        return fail(err, "%s", output + (starts_with(output, "astbox: ") ? strlen("astbox: ") : 0));
    return helper_explain(&egress->proxy, status, err);
}

static int send_fd(struct egress *egress, enum broker_message_kind kind, uint32_t id, int fd,
                   struct error *err)
{
    return broker_send(&egress->broker, &(struct broker_message){kind, .id = id}, fd, err);
}

static int launch(struct egress *egress, struct error *err)
{
    struct context *context = egress->context;
    const char *program = host_own_program(context->pool, "astbox-proxy", err);
    struct upstream_proxies proxies;
    int ends[2];
    if (!program ||
        upstream_proxies_read(context->pool, (const char *const *)environ, &proxies, err) < 0)
        return -1;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(err, "cannot open a pipe");
    egress->diagnostics = ends[0];
    SCOPED_FD proxy_errors = ends[1];
    struct jail jail = proxy_jail(context->host);
    if (jail_start_proxy(&jail, program, proxy_errors, &egress->proxy, err) < 0 ||
        broker_open(&egress->broker, &egress->plan.policy.config, &proxies,
                    fd_take(&egress->proxy.channel), err) < 0)
        return -1;
    egress->broker.sink = context_sink(context);
    egress->broker.refusals.context = context;
    return 0;
}

/* Returns a descriptor for the packed settings. */
static int pack_settings(struct egress *egress, struct error *err)
{
    struct pool *pool = egress->context->pool;
    struct settings settings = {.policy = egress->plan.policy};
    list_each(path, egress->plan.trust_files) {
        /* Like curl's and Node's, a stale variable matters only if nothing else is trusted. */
        if (sources_read_certificates(*path, &egress->host_trust, err) < 0 &&
            path == egress->plan.trust_files.items)
            return -1;
    }
    settings.host_trust = buf_text(&egress->host_trust);
    list_each(route, settings.policy.config.routes) {
        SCOPED(buf_free) struct buf pem = {0};
        if (route->ca_file && sources_read_certificates(route->ca_file, &pem, err) < 0)
            return fail_within(err, "credential '%s'", route->name);
        list_add(pool, settings.route_trust, pem.data ? pool_copy(pool, pem.data) : NULL);
    }
    int packed = settings_pack(&settings);
    return packed < 0 ? fail_errno(err, "cannot store the proxy's settings") : packed;
}

static int send_secrets(struct egress *egress, struct error *err)
{
    const struct route *previous = NULL;
    SCOPED_FD secret = -1;
    list_each(route, egress->plan.policy.config.routes) {
        /* A preset's routes share one source, and its command should prompt only once. */
        if (!previous || previous->from.words.items != route->from.words.items) {
            fd_close(&secret);
            secret = sources_fetch_secret(&route->from, (const char *const *)environ, err);
        }
        if (secret < 0)
            return fail_within(err, "credential '%s'", route->name);
        if (send_fd(egress, BROKER_SECRET, 0, secret, err) < 0)
            return -1;
        previous = route;
    }
    return 0;
}

static int send_listeners(struct egress *egress, int settings, struct error *err)
{
    SCOPED_FD log = -1;
    uint32_t id = 0;
    list_each(listener, egress->plan.policy.listeners) {
        SCOPED_FD fd = sandbox_call(egress->context->sandbox, listen);
        if (fd < 0)
            return fail(err, "the sandbox did not hand over the proxy's listeners: %s",
                        strerror(errno));
        if (send_fd(egress, BROKER_LISTENER, id++, fd, err) < 0)
            return -1;
        if (listener->kind == LISTENER_TRANSPARENT &&
            network_build(egress, settings, fd, &log, err) < 0) {
            err->code = 0; /* so that it is not blamed on the proxy */
            return -1;
        }
    }
    return log < 0 ? 0 : send_fd(egress, BROKER_FIREWALL_LOG, 0, log, err);
}

int proxy_start(struct egress *egress, struct context *context, struct error *err)
{
    SCOPED_FD store = fd_take(&egress->store_channel);
    SCOPED_FD settings = -1;
    egress->context = context;
    if (launch(egress, err) < 0 || (settings = pack_settings(egress, err)) < 0 ||
        send_fd(egress, BROKER_SETTINGS, 0, settings, err) < 0 || send_secrets(egress, err) < 0 ||
        (store >= 0 && send_fd(egress, BROKER_STORE, 0, store, err) < 0) ||
        send_listeners(egress, settings, err) < 0)
        return explain(egress, err);
    return 0;
}

void proxy_fail(struct egress *egress, struct error *err)
{
    explain(egress, err);
    context_fail(egress->context, err);
}

static void handle_messages(void *data, uint32_t events)
{
    (void)events;
    struct egress *egress = data;
    struct error err;
    if (broker_serve(&egress->broker, &err) < 0)
        proxy_fail(egress, &err);
}

int proxy_await(struct egress *egress, struct error *err)
{
    struct sandbox *sandbox = egress->context->sandbox;
    struct broker *broker = &egress->broker;
    struct ready_message ready;
    bool has_ca = egress->plan.ca_path;
    SCOPED_FD authority = has_ca ? sandbox_call(sandbox, take_output, OUTPUT_AUTHORITY) : -1;
    SCOPED_FD bundle = authority >= 0 ? sandbox_call(sandbox, take_output, OUTPUT_BUNDLE) : -1;
    if (has_ca && bundle < 0)
        return fail_errno(err, "cannot get the place for the run's certificates");
    /* First, all that can be done while the proxy makes the CA. The probe is about to dial. */
    if (egress->plan.canaries.allowed_request && broker_start_dialer(broker, err) < 0)
        return -1;
    if (has_ca && fd_write_all(bundle, egress->host_trust.data, egress->host_trust.length) < 0)
        return fail_errno(err, "cannot store the run's certificates");
    /* It holds only certificates, and after a fork, wiping would copy each page. */
    free(egress->host_trust.data);
    egress->host_trust = (struct buf){0};
    if (!fd_wait(broker->proxy, POLLIN, START_MS) ||
        channel_receive(broker->proxy, &ready, sizeof ready) < 0) {
        error_set(err, ERROR_FAILED, errno, "the proxy did not get ready");
        return explain(egress, err);
    }
    size_t length = strnlen(ready.authority, sizeof ready.authority);
    if (has_ca && (fd_write_all(authority, ready.authority, length) < 0 ||
                   fd_write_all(bundle, ready.authority, length) < 0))
        return fail_errno(err, "cannot store the run's certificates");
    egress->is_serving = true;
    broker_join(broker, egress->context->loop, handle_messages, egress);
    return 0;
}

int proxy_close_canaries(struct egress *egress, struct error *err)
{
    egress->broker.canaries_closed = true;
    if (broker_synchronise(&egress->broker, BROKER_CLOSE_CANARIES, err) < 0)
        return explain(egress, err);
    refusals_clear(&egress->broker.refusals);
    return 0;
}

/* The proxy is stopped or killed by signals, so that nothing depends on its cooperation. */
void proxy_contain(struct egress *egress, enum containment action)
{
    if (action == CONTAINMENT_REVOKE || action == CONTAINMENT_KILL) {
        egress->is_serving = false;
        helper_signal(&egress->proxy, SIGKILL);
        broker_revoke(&egress->broker);
        if (action == CONTAINMENT_REVOKE) /* its sockets are closed once it has been waited for */
            helper_wait(&egress->proxy);
    } else if (helper_is_started(&egress->proxy) && !egress->broker.is_revoked) {
        egress->is_serving = action == CONTAINMENT_RESUME;
        helper_signal(&egress->proxy, egress->is_serving ? SIGCONT : SIGSTOP);
    }
}

/* A paused proxy is not flushed: what a frozen workload had on its way out must not leave now. */
void proxy_conclude(struct egress *egress)
{
    if (!egress->context)
        return;
    asking_stop(egress);
    if (egress->is_serving)
        (void)broker_synchronise(&egress->broker, BROKER_FLUSH, &(struct error){0});
    refusals_summarise(&egress->broker.refusals, egress->context->pool, &egress->context->refusals);
    refusals_clear(&egress->broker.refusals);
    proxy_contain(egress, CONTAINMENT_KILL);
}

void proxy_stop(struct egress *egress)
{
    proxy_contain(egress, CONTAINMENT_KILL); /* first, so that it ends while the dialer does */
    broker_close(&egress->broker);
    helper_wait(&egress->proxy);
    fd_close(&egress->diagnostics);
    fd_close(&egress->store_channel);
    fd_close(&egress->network);
    buf_free(&egress->host_trust);
}
