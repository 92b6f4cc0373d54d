/* astbox-net builds an L4:3 sandbox's device and firewall, and ends. It is a program of its own so
 * that no other launch loads the netlink libraries.
 *
 * It receives one byte with the descriptors below. It answers with a struct error and, if all went
 * well, the socket of the firewall's log. */
#pragma once

#define NET_PROGRAM "astbox-net"

enum net_descriptor {
    NET_SETTINGS, /* the proxy's, from settings_pack */
    NET_SOCKET,   /* any socket in the sandbox's network namespace */
    NET_DESCRIPTOR_COUNT,
};
