/* astbox-proxy's state, and the parts that serve it.
 *
 *     main.c        start-up and the event loop
 *     monitor.c     the channel to the broker: orders and reports
 *     dials.c       when each connection is dialled
 *     doors.c       the listeners, the resolver's socket and the firewall's log
 *     connection.c  a connection's phases and time limits
 *     stream.c      one socket, with or without TLS
 *     relay.c       bytes that are passed on unread
 *     request.c     from the workload: read, and judged by the rules
 *     routing.c     which of a host's routes a request takes
 *     forward.c     to the upstream: written anew, with the credential
 *     response.c    to the workload: decompressed and scrubbed
 *     recording.c   a copy of each response, for a snapshot
 *     replay.c      to the workload, from a snapshot
 *     shelf.c       the channel to the snapshot's keeper */
#pragma once

#include <sys/queue.h>
#include <zlib.h>

#include "launcher/layers/egress/wire.h"
#include "programs/proxy/credential.h"
#include "programs/proxy/http.h"
#include "programs/proxy/records.h"
#include "programs/proxy/resolver.h"
#include "programs/proxy/snapshot.h"
#include "programs/proxy/websocket.h"

enum {
    /* Nothing more is read for a peer while it has a backlog, so memory is about one read for each
     * connection. Reads shrink when there are many. */
    LARGEST_READ = 512 * 1024,
    SMALLEST_READ = 16 * 1024,
    ALL_READS = 4 * 1024 * 1024,
};

struct proxy;
struct connection;
TAILQ_HEAD(connections, connection);

/* What epoll points to. */
struct watcher {
    void (*notice)(struct proxy *proxy, void *owner, uint32_t events);
    void *owner;
};

struct listener {
    struct watcher watcher;
    const struct door *door; /* NULL for the firewall's log */
    int fd;
    bool is_paused; /* its clients wait in the kernel's queue, as there is no room for them */
    time_t paused_at;
};

/* The connections that want one host and port. */
struct dial_queue {
    TAILQ_ENTRY(dial_queue) in_queues;
    char host[HOST_SIZE];
    uint16_t port;
    size_t open;
    struct connections waiting;
};

struct dial_slot {
    struct dial_queue *queue;      /* NULL if this one is free */
    struct connection *connection; /* NULL if it has gone meanwhile */
};

struct dials {
    TAILQ_HEAD(, dial_queue) queues;
    struct dial_slot slots[MAX_OPEN_DIALS];
    size_t open;
};

struct proxy {
    struct pool pool;
    struct policy policy;
    bool list_has_room;                  /* for proxy_allow */
    LIST(struct credential) credentials; /* one for each route */
    struct tls_server tls_server;
    struct tls_trust host_trust;
    SSL_CTX *eavesdropping;
    struct resolver resolver;
    struct shelf shelf;
    struct lookup {
        char name[HOST_SIZE];
        unsigned type;
    } last_lookup;

    int events;
    time_t now;
    struct listener listeners[MAX_DOORS];
    struct listener firewall_log;
    bool has_paused_listeners;
    struct connections all, runnable;
    size_t connection_count, connection_limit;
    bool awaits_delivery; /* some connection does, and no event will tell of it */
    struct dials dials;
    bool is_draining; /* the run has ended, and the broker waits for REPORT_DONE */
    time_t draining_since;
    struct record_room record_room;
    char room[LARGEST_READ]; /* shared: what is read here is used or put back at once */
};

enum phase {
    PHASE_GREETING, /* the first byte will tell TLS from plain HTTP */
    PHASE_REQUEST,  /* between requests, or reading a head */
    PHASE_PUSH,     /* holding a git push until its refs are judged */
    PHASE_EXCHANGE, /* a request's body and its response are on their way */
    PHASE_REPLAY,   /* a body is on its way from the snapshot */
    PHASE_DIALLING, /* a relay waits for its upstream */
    PHASE_RELAY,
    PHASE_CLOSING, /* sending the last bytes; closing with some unread would reset them away */
    PHASE_CLOSED,
};

/* One request and its response. */
struct exchange {
    bool wants_websocket;
    bool told_to_continue; /* by the proxy, which needed the body to judge it */
    bool upstream_reused;
    bool response_begun; /* the client has been sent a head, so an error can only cut it off */
    bool response_ended;
    bool chunks_response;
    bool closes_client;
    size_t push_scanned;
    const struct rule *allowed_by; /* for the record; may be NULL */
};

struct inflater {
    z_stream *zlib; /* NULL unless the response is compressed */
    struct queue input;
    bool drained, ended;
    bool may_be_raw; /* some servers' "deflate" has no zlib header; the first byte tells */
};

struct connection {
    struct proxy *proxy;
    TAILQ_ENTRY(connection) in_all, in_runnable, in_dial_queue;
    bool is_runnable, awaits_delivery;
    bool is_aborted; /* the client is to get a reset, and no orderly end */
    enum phase phase;
    time_t since; /* the start of the phase, or the last progress where that counts */

    const struct door *door;
    bool names_destinations; /* it is a client of the explicit proxy, and has no tunnel yet */
    char host[HOST_SIZE];
    struct destination to;        /* its host is the one above */
    const struct route *alias_of; /* if the client asked for that route's alias, and not `to` */
    struct credential *credential;
    struct stream client, upstream;
    struct watcher client_watcher, upstream_watcher;
    bool upstream_wanted;
    struct dial_queue *dial_queue; /* while it waits to be dialled */
    struct dial_slot *dial;        /* while it is being dialled */

    struct http_message request, response;
    struct exchange exchange;
    struct buf held; /* a push's commands or a TLS greeting, not yet judged */
    struct scrubber scrubber;
    struct inflater inflater;
    struct websocket websocket;
    struct recording recording;
    struct replay replay;
    struct tls_eavesdropper eavesdropper;
    bool greeting_judged;
};

/* main.c */
int proxy_watch(struct proxy *proxy, int fd, uint32_t events, struct watcher *watcher);
void proxy_unwatch(struct proxy *proxy, int fd);
struct span proxy_room(struct proxy *proxy);

/* monitor.c */
void monitor_notice(struct proxy *proxy, void *owner, uint32_t events);
void monitor_send(enum report_kind kind, uint32_t id, struct destination to, const char *text);
void monitor_report(enum report_kind kind, struct destination to, const char *text);
void monitor_report_limit(enum proxy_limit limit, size_t value);
/* Answers ORDER_FLUSH, once the relays have passed on what they hold or have run out of time. */
void monitor_drain(struct proxy *proxy);

/* dials.c */
/* The answer comes through connection_dialled. */
void dials_request(struct connection *connection);
void dials_cancel(struct connection *connection);
/* Returns the connection that dial ID was for, or NULL if it has gone. */
struct connection *dials_finish(struct dials *dials, uint32_t id);

/* doors.c */
void doors_open(struct proxy *proxy, struct listener *listener, const struct door *door, int fd);
/* Admits the clients that wait if there is room, and resets those that have waited too long. */
void doors_resume(struct proxy *proxy);
void doors_close_canaries(struct proxy *proxy);
void doors_read_firewall_log(struct proxy *proxy);

/* connection.c */
struct connection *connection_new(struct proxy *proxy, const struct door *door, int fd);
/* Sets where a connection leads, dropping an upstream that led elsewhere. */
void connection_aim(struct connection *connection, struct destination to);
/* Where the client believes that it leads. */
static inline struct destination connection_asked_for(const struct connection *connection)
{
    return connection->alias_of ? connection->alias_of->alias : connection->to;
}
/* Begins to serve it as its destination demands: inspected, or relayed. */
void connection_begin(struct connection *connection);
void connection_enter(struct connection *connection, enum phase phase);
void connection_dialled(struct connection *connection, int fd, const struct order *answer);
void connection_drop_upstream(struct connection *connection);
/* Between requests, whatever an upstream says or does makes it unfit for the next. */
void connection_check_idle_upstream(struct connection *connection);
/* Ends it, with an HTTP error if the client can still be sent one. */
void connection_fail(struct connection *connection, int status, const char *format, ...)
    PRINTF(3, 4);
/* A client of another protocol cannot read an HTTP error, so the run's summary says why. */
void connection_note_not_http(const struct connection *connection);
/* Closes it with a reset, once STREAM's peer has all that was written to it. Until then, call this
 * at each step. */
void connection_reset(struct connection *connection, struct stream *stream);
/* Gives another step to those that wait in connection_reset. */
void connections_check_delivery(struct proxy *proxy);
void connections_run(struct proxy *proxy);
void connections_expire(struct proxy *proxy);

/* routing.c */
/* The rules are asked afterwards, about the route that is chosen. */
void routing_choose(struct connection *connection, const char *path);

/* Each of these steps does what it can without waiting, and returns whether that was anything. */

/* relay.c */
bool relay_step(struct connection *connection);
/* Whether it has yet to pass on something that the workload sent. */
bool relay_has_unsent(struct connection *connection);

/* request.c */
void request_begin(struct connection *connection);
bool request_step(struct connection *connection);

/* forward.c */
/* Whether Max-Forwards says that the request must go no further. */
bool forward_is_spent(const struct http_message *request);
void forward_head(struct connection *connection, const char *path, const char *query);
void forward_body(struct connection *connection, struct span piece);

/* response.c */
void response_begin(struct connection *connection);
bool response_step(struct connection *connection);
void response_free(struct connection *connection);
