/* The egress module's struct, and what its files call in each other. */
#pragma once

#include "launcher/modules/egress/broker.h"
#include "launcher/modules/egress/egress.h"
#include "launcher/modules/egress/plan.h"

struct egress {
    struct egress_config config; /* as the profile and flags gave it */
    bool has_resolved_gateways;
    struct egress_plan plan; /* from `expose` on. The proxy is given `plan.policy` */

    struct context *context; /* NULL unless the proxy was started */
    struct helper proxy;     /* its channel is the broker's */
    struct broker broker;
    int diagnostics;   /* the proxy's standard error, read only when it has died */
    int store_channel; /* to astbox-snapshot, until the proxy has it */
    struct buf host_trust;
    bool is_serving; /* it is ready, and is neither paused nor dead */

    int network;              /* the sandbox's namespace, if it has a firewall; or -1 */
    size_t granted_listeners; /* those that `astbox allow` has added */
    struct held_dial *held;   /* NULL unless the user is asked */

    bool is_measured;
    struct fingerprint if_proxy_falls;
};

/* files.c */
int egress_plan_files(struct context *context, const struct egress_plan *plan, struct error *err);

/* proxy.c. In order: start, await, close_canaries, conclude, stop. */

struct jail proxy_jail(const struct host *host);
/* Starts the proxy, and hands it the settings, secrets and listeners. At L4:2 and L4:3 it also
 * builds the device and the firewall. No secret from a file or a command enters this process. */
int proxy_start(struct egress *egress, struct context *context, struct error *err);
/* Waits until the proxy is confined and has its secrets, fills in the sandbox's certificates, and
 * puts the broker in the loop. */
int proxy_await(struct egress *egress, struct error *err);
/* Closes the canaries for good, and forgets what was refused so far. */
int proxy_close_canaries(struct egress *egress, struct error *err);
/* Ends the run, for a failure of the broker's. */
void proxy_fail(struct egress *egress, struct error *err);
void proxy_contain(struct egress *egress, enum containment action);
/* Kills the proxy once it has passed on and reported everything, and does not wait for it. Adds a
 * line to the context's refusals for each thing that was refused. */
void proxy_conclude(struct egress *egress);
/* When this returns, every process and connection has ended. */
void proxy_stop(struct egress *egress);

/* proof.c */
/* Leads the canary exits to the witness, and tells the probe of them. */
int egress_lay_canaries(struct egress_plan *plan, struct context *context, struct error *err);
/* Measures what would be left of the sandbox if the proxy were taken over. */
int egress_measure_jail(struct egress *egress, struct context *context, struct error *err);

/* network.c */
/* Builds the device and the firewall in LISTENER's namespace, and sets *LOG to the firewall's log.
 */
int network_build(struct egress *egress, int settings, int listener, int *log, struct error *err);
/* Returns a listener on the sandbox's loopback. */
int network_listen(const struct egress *egress, uint32_t address, uint16_t port, struct error *err);

/* grant.c */
/* The module's `grant` hook. */
int egress_grant(void *self, struct context *context, const struct grant *grant, struct error *err);
/* For a run whose list can change. HOST is as --allow takes it. */
int egress_add_host(struct egress *egress, const char *host, struct error *err);

/* asking.c */
void asking_start(struct egress *egress);
/* After the list has grown: lets through what waits for a host that is now on it. */
void asking_release_listed(struct egress *egress);
/* Refuses all that waits, and asks no more. */
void asking_stop(struct egress *egress);

/* report.c */
void egress_report(const void *self, const struct context *context, const struct report *report);
