/* The two halves of a sandbox's network. Both act on the caller's network namespace. */
#pragma once

#include "common/error.h"
#include "programs/proxy/protocol/policy.h"

/* A device and a default route that lead nowhere. They make the kernel send every connection to
 * the firewall, where it would otherwise find no route. */
int device_create(struct error *err);

/* Refuses everything but loopback, and sends what POLICY allows to the transparent listener. */
int firewall_create(const struct policy *policy, struct error *err);
/* Returns a socket that gets the first bytes of each IPv4 packet that the firewall refuses. */
int firewall_open_log(struct error *err);
