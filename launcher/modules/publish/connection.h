/* One connection from a client on the host to the server inside. It copies bytes both ways, and
 * looks at none of them. An orderly end is passed on as one, and a reset as a reset. */
#pragma once

#include "common/loop.h"
#include "launcher/modules/publish/loopback.h"

struct connection;

struct connection_request {
    struct loop *loop;
    int client;
    int sockets[FAMILY_COUNT]; /* unconnected, in the sandbox's network; any may be -1 */
    uint16_t port;             /* the server's */
    void (*ended)(void *data, struct connection *connection); /* it should close the connection */
    void *data;
};

/* Takes over the descriptors. Returns NULL if it fails at once, which resets the client. */
struct connection *connection_open(const struct connection_request *request);

/* Whether the client may have more to receive. */
bool connection_owes_data(const struct connection *connection);
void connection_move(struct connection *connection, struct loop *loop);

/* *CONNECTION may be NULL, and is afterwards. */
void connection_close(struct connection **connection);
