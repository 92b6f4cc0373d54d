/* astbox-net makes one change to a sandbox's network, and ends. It is a program of its own so that
 * no other launch loads the netlink libraries.
 *
 * It receives a request with the descriptors below. It answers with a struct error and, if all went
 * well, a socket. */
#pragma once

#include <stdint.h>

#define NET_PROGRAM "astbox-net"

/* With no port, it builds the device and the firewall, and answers with the firewall's log. With
 * one, it answers with a listener at that address of the loopback. */
struct net_request {
    uint32_t address;
    uint32_t port;
};

enum net_descriptor {
    NET_NAMESPACE,
    NET_SETTINGS, /* the proxy's, from settings_pack; only to build */
    NET_DESCRIPTOR_COUNT,
};
