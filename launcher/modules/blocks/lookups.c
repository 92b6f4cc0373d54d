#include "launcher/modules/blocks/lookups.h"

#include <arpa/nameser.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>

#include "common/channel.h"
#include "common/fd.h"
#include "launcher/modules/blocks/blocks.h"
#include "programs/lookups/protocol.h"

enum {
    STOP_MS = 2000
};

void lookups_plan(struct lookups *lookups, struct context *context)
{
    struct spec *spec = &context->spec;
    list_each(listener, spec->listeners) {
        if (listener->is_udp)
            return;
    }
    if (!(spec->namespaces & CLONE_NEWNET))
        return;
    /* Where resolvers ask if no file names a server. */
    list_add(
        context->pool, spec->listeners,
        (struct listener){INADDR_LOOPBACK, NS_DEFAULTPORT, .is_udp = true, .is_optional = true});
    *lookups = (struct lookups){context, -1, .helper = HELPER_UNSET};
}

/* With the socket closed, look-ups still fail at once. They only go unnamed. */
static void stop_listening(struct lookups *lookups)
{
    loop_close_fd(lookups->context->loop, &lookups->watch, &lookups->socket);
    (void)helper_kill(&lookups->helper);
}

static void handle_name(void *data, uint32_t events)
{
    (void)events;
    struct lookups *lookups = data;
    struct lookup_message message;
    if (channel_receive(lookups->helper.channel, &message, sizeof message) < 0 ||
        !memchr(message.name, 0, sizeof message.name) || !host_is_name(message.name))
        stop_listening(lookups);
    else
        blocks_note(lookups->context, BLOCK_HOST, message.name, NULL);
}

static void handle_first_query(void *data, uint32_t events)
{
    (void)events;
    struct lookups *lookups = data;
    struct context *context = lookups->context;
    const struct helper_request request = {
        .name = "astbox-lookups",
        .confinement = CONFINE_DESCRIPTORS,
        .main = lookups_main,
        .data = &lookups->socket,
        .keep = &lookups->socket,
        .keep_count = 1,
    };
    struct error err;
    if (helper_start(&request, &lookups->helper, &err) < 0)
        context_warn(context, "refused hosts cannot be named: %s", err.text);
    loop_close_fd(context->loop, &lookups->watch, &lookups->socket);
    lookups->watch.handle = handle_name;
    loop_watch(context->loop, &lookups->watch, lookups->helper.channel, EPOLLIN);
}

void lookups_start(struct lookups *lookups)
{
    if (!lookups->context)
        return;
    lookups->socket = sandbox_call(lookups->context->sandbox, listen);
    lookups->watch = (struct watch){handle_first_query, .data = lookups};
    loop_watch(lookups->context->loop, &lookups->watch, lookups->socket, EPOLLIN);
}

void lookups_stop(struct lookups *lookups)
{
    if (!lookups->context)
        return;
    if (lookups->socket >= 0 && fd_wait(lookups->socket, POLLIN, 0))
        handle_first_query(lookups, EPOLLIN);
    if (helper_is_started(&lookups->helper))
        (void)shutdown(lookups->helper.channel, SHUT_WR);
    while (helper_is_started(&lookups->helper) && fd_wait(lookups->helper.channel, POLLIN, STOP_MS))
        handle_name(lookups, EPOLLIN);
    stop_listening(lookups);
}
