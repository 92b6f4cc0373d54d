/* What the files of the secrets module share. */
#pragma once

#include <sched.h>

#include "launcher/modules/secrets/remembered.h"
#include "launcher/modules/secrets/scan.h"
#include "launcher/modules/secrets/secrets.h"

enum {
    SECRETS_MAX_MASKS = 5000
};

/* A file that was masked during the run, held open so that it can be found if it is moved. */
struct late_file {
    int fd;
    enum mask_cause cause;
};

struct late_masks {
    struct helper monitor;
    struct watch watch;
    struct claim_ring *claims;
    strings masked;
    size_t updates;
    LIST(struct late_file) files;
    strings warnings; /* given once the command has let go of the terminal */
    void (*on_mask)(void *data, const struct secret_mask *mask);
    void *on_mask_data;
};

struct secrets {
    struct context *context;
    struct scan_request request;
    struct scan_result result; /* its findings last until planning ends */
    struct secrets_search search;
    bool is_large;     /* the workspace has many files */
    const char *bound; /* what kept the search from finishing: "depth", "masks", "error"; or NULL */
    const char *problem;  /* the same, in full */
    strings in_workspace; /* the secrets there */
    strings remembered[MASK_CAUSE_COUNT];
    const char *notice; /* names the masks that a file's name does not explain; or NULL */
    struct late_masks late;
    /* A tree that is granted during the run has a search and a monitor of its own. */
    LIST(struct secrets *) late_grants;
    bool is_late_grant;
};

/* A socket or FIFO of the host's is worth masking only then. */
static inline bool has_own_network(const struct context *context)
{
    return context->spec.namespaces & CLONE_NEWNET;
}

/* search.c */
int search_run(struct secrets *secrets, struct error *err);
/* Makes the check l5.search inconclusive. */
void search_note_unfinished(struct secrets *secrets, const char *bound, const char *problem);

/* masks.c */
void masks_plan(struct secrets *secrets);

/* late_grant.c */
void late_grant_release(struct secrets *secrets);

/* late.c. These are for a run that is monitored. */

/* Init must exist already, or it would inherit the memory that holds the claims. */
int late_start_monitor(struct secrets *secrets, struct error *err);
/* Waits until the monitor is confined. */
int late_await_monitor(struct secrets *secrets, struct error *err);
/* The handler of `late.watch`. */
void late_serve(void *data, uint32_t events);
/* Takes the monitor's last findings, and gives the warnings. The monitor then starts to exit. */
void late_stop(struct secrets *secrets);
void late_release(struct secrets *secrets);
