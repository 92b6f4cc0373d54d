/* The channels between the supervisor and the sandbox. Each carries only these fixed-size messages.
 *
 *   control    to init:      struct init_request
 *              from init:    struct command_exit, once nothing is left of the workload
 *   proving    to command:   struct canaries, and later one byte to go ahead
 *              from command: one byte with the seccomp listener, if any call is trapped; then
 *                            struct probe_result. Init sends that instead if it fails.
 *   commands   both ways:    see exec_protocol.h
 *   listeners  from init:    one byte with each of the spec's listeners, in order
 *   outputs    from init:    an enum sandbox_output, with that descriptor
 *   ports      both ways:    see `connect` in core/backend.h
 *
 * Another leads to the write broker. Init sends one byte with the user namespace, and the command
 * one with the descriptors of enum broker_fd. */
#pragma once

#include "common/channel.h"
#include "launcher/core/backend.h"

/* One end of each. Those that the spec has no use for are -1. */
struct init_channels {
    int control;
    int proving;
    int listeners;
    int outputs;
    int ports;
    int broker;
    int commands;
};

/* To root's init, the first one only says that its ids have been mapped. */
struct init_request {
    enum signal_target target;
    int signal_number;
};

struct command_exit {
    int status; /* as waitpid gives it */
    bool tried_network;
};

struct probe_result {
    uint8_t has_failed;
    struct error error;
    struct findings findings;
};

/* The descriptors that come with a result that has not failed. */
enum {
    RESULT_FD_ROOT,
    RESULT_FD_MOUNTS, /* only if there is a mount namespace */
    RESULT_FD_COUNT,
};

enum broker_fd {
    BROKER_FD_LISTENER,
    BROKER_FD_ROOT,
    BROKER_FD_MOUNTS,   /* their namespace, which keeps the root whole; or the root again */
    BROKER_FD_FORWARDS, /* only if the supervisor serves traps too */
    BROKER_FD_COUNT,
};

static inline bool supervisor_serves_traps(const struct spec *spec)
{
    return spec->traps & (TRAP_EXEC | TRAP_REFUSED);
}

static inline int output_send(int channel, enum sandbox_output output, int fd)
{
    return channel_send_fds(channel, &output, sizeof output, &fd, 1);
}

static inline bool spec_has_certificates(const struct spec *spec)
{
    list_each(mount, spec->mounts) {
        if (mount->kind == MOUNT_CERTIFICATES)
            return true;
    }
    return false;
}
