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

    bool is_measured;
    struct fingerprint if_proxy_falls;
};

/* files.c */
int egress_plan_files(struct context *context, const struct egress_plan *plan, struct error *err);

/* proxy.c. In order: start, await, close_canaries, conclude, stop. */

struct jail proxy_jail(const struct host *host);
/* Starts the proxy, and hands it the settings, secrets and listeners. At L4:3 it also builds the
 * device and the firewall. No secret from a file or a command enters this process. */
int proxy_start(struct egress *egress, struct context *context, struct error *err);
/* Waits until the proxy is confined and has its secrets, fills in the sandbox's certificates, and
 * puts the broker in the loop. */
int proxy_await(struct egress *egress, struct error *err);
/* Closes the canaries for good, and forgets what was refused so far. */
int proxy_close_canaries(struct egress *egress, struct error *err);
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

/* grant.c. For a run whose list can change. */
int egress_grant(struct egress *egress, struct context *context, const char *host,
                 struct error *err);

/* report.c */
void egress_report(const void *self, const struct context *context, const struct report *report);
