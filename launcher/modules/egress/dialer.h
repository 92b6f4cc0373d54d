/* Starts astbox-dialer, and decides how it is to reach each destination. */
#pragma once

#include "launcher/modules/egress/upstream_proxy.h"
#include "programs/proxy/protocol.h"

int dialer_start(const struct upstream_proxies *proxies, struct helper *dialer, struct error *err);

/* A number that changes when one of the resolver's files is replaced, as a VPN does with
 * resolv.conf. Landlock grants a file and not its name, so a running dialer cannot read the new
 * one. */
uint64_t dialer_files_identity(void);

struct dial_request dialer_request(const struct egress_config *config,
                                   const struct upstream_proxies *proxies, uint32_t id,
                                   struct destination to);
