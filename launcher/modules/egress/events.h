/* Turns what the broker does and is told into events. */
#pragma once

#include "launcher/core/event.h"
#include "programs/proxy/protocol.h"

/* REASON may be NULL. */
void emit_connection(const struct event_sink *sink, struct destination to, bool denied,
                     const char *reason);
/* The texts of MESSAGE must have been checked. */
void emit_proxy_message(const struct event_sink *sink, const struct egress_config *config,
                        const struct proxy_message *message);
