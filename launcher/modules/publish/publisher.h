/* Listens on the host's loopback, and connects each client to the server inside through a socket
 * that init has made. So no socket of the host's network is ever in the sandbox. */
#pragma once

#include "common/loop.h"
#include "common/pool.h"
#include "launcher/core/event.h"

struct published_port {
    uint16_t outside; /* 0 for any that is free */
    uint16_t inside;
    const char *origin;
};
typedef LIST(struct published_port) published_ports;

struct publisher;

struct publisher_request {
    struct pool *pool;
    struct loop *loop;
    const published_ports *ports; /* each that is 0 outside is given a number */
    int channel;                  /* from the back end's `connect`; the publisher takes it over */
    struct event_sink sink;       /* gets an event for each client */
};

/* *OPENED is set even on failure, and must be closed. */
int publisher_open(const struct publisher_request *request, struct publisher **opened,
                   struct error *err);

/* For when the server has gone and the loop has ended: gives the clients a short time to receive
 * what it sent last. Only publisher_close may follow. */
void publisher_drain(struct publisher *publisher);

/* Resets every connection that is left. *CLOSING may be NULL, and is afterwards. */
void publisher_close(struct publisher **closing);
