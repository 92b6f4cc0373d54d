/* The events that the proxy reports, for the record and the tripwires. Refusals are always
 * reported, and the rest only if the policy says so. They never hold a query, header or body. */
#pragma once

#include "programs/proxy/proxy.h"

/* ANSWER is the resolver's, which repeats the question. */
void events_send_lookup(struct proxy *proxy, const uint8_t *answer, size_t length);

/* The connection's request is about to be sent on, or answered from a snapshot. */
void events_send_request(const struct connection *connection, const char *path);

/* TEXT is as for PROXY_DENIED_REQUEST. */
void events_send_refusal(const struct connection *connection, const char *path, const char *text);
