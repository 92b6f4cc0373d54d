/* astbox-proxy's state, and the parts that serve it.
 *
 *     main.c           start-up and the event loop
 *     broker_client.c  the channel to the broker
 *     dials.c          when each connection is dialled
 *     listeners.c      the listeners, the resolver's socket and the firewall's log
 *     connection.c     a connection's phases and time limits
 *     stream.c         one socket, with or without TLS
 *     relay.c          bytes that are passed on unread
 *     request.c        from the workload: parsed, and checked against the rules
 *     routing.c        which of a host's routes a request takes
 *     forward.c        to the upstream: written anew, with the credential
 *     response.c       to the workload: decompressed and scrubbed
 *     recording.c      a copy of each response, for a snapshot
 *     replay.c         to the workload, from a snapshot
 *     store_client.c   the channel to astbox-snapshot */
#pragma once

#include <sys/queue.h>
#include <zlib.h>

#include "common/address.h"
#include "common/loop.h"
#include "programs/proxy/credential.h"
#include "programs/proxy/http.h"
#include "programs/proxy/protocol.h"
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

struct listen_socket {
    struct proxy *proxy;
    struct watch watch;
    const struct proxy_listener *listener; /* NULL for the firewall's log */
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
    bool has_hung_up;              /* and the broker has been told */
};

struct dials {
    TAILQ_HEAD(, dial_queue) queues;
    struct dial_slot slots[MAX_OPEN_DIALS];
    size_t open;
};

struct proxy {
    struct pool pool;
    struct policy policy;
    bool list_has_room;                  /* the allow-list can grow in place */
    LIST(struct credential) credentials; /* one for each route */
    struct tls_server tls_server;
    struct tls_trust host_trust;
    SSL_CTX *sni_context;
    struct resolver resolver;
    struct store_client store;
    struct lookup {
        char name[HOST_SIZE];
        unsigned type;
    } last_lookup;

    struct loop loop;
    time_t now; /* in seconds, for the time limits */
    struct listen_socket sockets[MAX_LISTENERS];
    struct proxy_listener granted[MAX_LISTENERS]; /* those that come after the policy's */
    size_t granted_count;
    struct listen_socket firewall_log;
    bool has_paused_listeners;
    struct connections all, runnable;
    size_t connection_count, connection_limit;
    bool awaits_delivery; /* some connection does; that has to be polled for */
    struct dials dials;
    bool is_draining; /* the run has ended, and the broker waits for PROXY_DONE */
    time_t draining_since;
    struct record_room record_room;
    char room[LARGEST_READ]; /* shared: what is read here is used or put back at once */
};

enum phase {
    PHASE_FIRST_BYTE, /* the first byte will tell TLS from plain HTTP */
    PHASE_REQUEST,    /* between requests, or reading a head */
    PHASE_PUSH,       /* holding a git push until its refs are checked */
    PHASE_EXCHANGE,   /* a request's body and its response are on their way */
    PHASE_REPLAY,     /* a body is on its way from the snapshot */
    PHASE_DIALLING,   /* a relay waits for its upstream */
    PHASE_RELAY,
    PHASE_CLOSING, /* sending the last bytes; closing with some unread would reset them away */
    PHASE_CLOSED,
};

/* One request and its response. */
struct exchange {
    bool wants_websocket;
    bool told_to_continue; /* by the proxy, which needed the body to check it */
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

    const struct proxy_listener *listener;
    bool names_destinations; /* it is a client of the explicit proxy, and has no tunnel yet */
    char host[HOST_SIZE];
    struct destination to;        /* its host is the one above */
    const struct route *alias_of; /* if the client asked for that route's alias, and not `to` */
    struct credential *credential;
    struct stream client, upstream;
    struct watch client_watch, upstream_watch;
    bool upstream_wanted;
    struct dial_queue *dial_queue; /* while it waits to be dialled */
    struct dial_slot *dial;        /* while it is being dialled */

    struct http_message request, response;
    struct exchange exchange;
    struct buf held; /* a push's commands or a ClientHello, not yet checked */
    struct scrubber scrubber;
    struct inflater inflater;
    struct websocket websocket;
    struct recording recording;
    struct replay replay;
    struct sni_parser sni_parser;
    bool hello_is_checked;
};

/* main.c */
/* Sets `now`, and returns it in milliseconds. A handler that starts a time limit calls this first.
 */
int64_t proxy_read_clock(struct proxy *proxy);
struct span proxy_room(struct proxy *proxy);

/* broker_client.c */
void broker_client_handle(void *data, uint32_t events);
void broker_client_send(enum proxy_message_kind kind, uint32_t id, struct destination to,
                        const char *text);
void broker_client_report(enum proxy_message_kind kind, struct destination to, const char *text);
void broker_client_report_limit(enum proxy_limit limit, size_t value);
/* Answers BROKER_FLUSH, once the relays have passed on what they hold or have run out of time. */
void broker_client_drain(struct proxy *proxy);

/* dials.c */
/* The answer comes through connection_dialled. */
void dials_request(struct connection *connection);
/* For a connection that waits for its upstream. */
void dials_check_client(const struct connection *connection);
void dials_cancel(struct connection *connection);
/* Returns the connection that dial ID was for, or NULL if it has gone. */
struct connection *dials_finish(struct dials *dials, uint32_t id);

/* listeners.c */
void listeners_open(struct proxy *proxy, struct listen_socket *sock,
                    const struct proxy_listener *listener, int fd);
/* Admits the clients that wait if there is room, and resets those that have waited too long. */
void listeners_resume(struct proxy *proxy);
void listeners_close_canaries(struct proxy *proxy);
void listeners_read_firewall_log(struct proxy *proxy);

/* connection.c */
struct connection *connection_new(struct proxy *proxy, const struct proxy_listener *listener,
                                  int fd);
/* Drops the upstream, if it was for another destination. */
void connection_set_destination(struct connection *connection, struct destination to);
/* The destination that the client named, which may be an alias. */
static inline struct destination connection_asked_for(const struct connection *connection)
{
    return connection->alias_of ? connection->alias_of->alias : connection->to;
}
/* Begins to serve it as its destination demands: inspected, or relayed. */
void connection_begin(struct connection *connection);
void connection_enter(struct connection *connection, enum phase phase);
void connection_dialled(struct connection *connection, int fd, const struct broker_message *answer);
void connection_drop_upstream(struct connection *connection);
/* Between requests, an upstream that sends anything or closes cannot be reused. */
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
