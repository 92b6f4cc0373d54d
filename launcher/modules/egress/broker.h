/* The supervisor's side of the channels to the proxy and the dialer. It serves a small table of
 * fixed-size messages, trusts none of them, and fails on anything else. */
#pragma once

#include "common/loop.h"
#include "launcher/core/event.h"
#include "launcher/modules/egress/refusals.h"
#include "launcher/modules/egress/upstream_proxy.h"

enum dial_decision {
    DIAL_ALLOWED,
    DIAL_REFUSED,
    DIAL_HELD, /* broker_answer_dial will follow */
};

struct broker {
    const struct egress_config *config;
    struct upstream_proxies proxies;
    int proxy;
    struct helper dialer;
    uint64_t dialer_files; /* dialer_files_identity, as it was when the dialer started */
    struct loop *loop;     /* NULL until broker_join */
    struct watch proxy_watch, dialer_watch;
    unsigned open_dials;
    bool canaries_closed;
    bool awaits_done;
    bool is_revoked;
    struct refusals refusals;
    struct event_sink sink;
    /* For a destination that is not on the list. If this is NULL, it is refused. */
    enum dial_decision (*decide_unlisted)(void *data, uint32_t id, struct destination to);
    void *decide_data;
    bool has_hung_up[MAX_OPEN_DIALS]; /* the client of that dial, which has most likely given up */
};

#define BROKER_UNSET                            \
    {                                           \
        .proxy = -1, .dialer = {.channel = -1 } \
    }

/* Takes over PROXY, a channel, even if it fails. Follow with broker_close either way. */
int broker_open(struct broker *broker, const struct egress_config *config,
                const struct upstream_proxies *proxies, int proxy, struct error *err);
/* Has LOOP call HANDLE whenever broker_serve has work. */
void broker_join(struct broker *broker, struct loop *loop, void (*handle)(void *, uint32_t),
                 void *data);
/* The first dial does this, unless it was done before. */
int broker_start_dialer(struct broker *broker, struct error *err);
/* Sends MESSAGE to the proxy, with FD unless that is -1. */
int broker_send(struct broker *broker, const struct broker_message *message, int fd,
                struct error *err);
/* Has the proxy's dial ID made, or refuses it. */
int broker_answer_dial(struct broker *broker, uint32_t id, struct destination to, bool is_allowed,
                       struct error *err);
/* Outside a loop: waits until broker_serve has work, and returns whether it has. */
bool broker_wait(const struct broker *broker, int timeout_ms);
/* Handles what is waiting, without blocking. err->code is EPIPE if the proxy has gone. */
int broker_serve(struct broker *broker, struct error *err);
/* Sends a message of that kind, and serves until the proxy answers that it is done. */
int broker_synchronise(struct broker *broker, enum broker_message_kind kind, struct error *err);
/* Serves nothing more, and kills the dialer. It frees nothing, so the sink may call it. */
void broker_revoke(struct broker *broker);
void broker_close(struct broker *broker);
