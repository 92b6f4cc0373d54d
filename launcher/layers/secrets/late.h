/* The supervisor's side of the monitor: it masks the secrets that appear during a run, and lowers
 * the run's score if the command got to one first. */
#pragma once

#include "common/pool.h"
#include "launcher/layers/secrets/claims.h"
#include "launcher/sandbox/late_mask.h"

struct run;

/* A masked file, wherever it has been moved to since. */
struct late_file {
    int fd;
    bool is_named;
};

struct late_secrets {
    pid_t monitor;
    int channel; /* when it is readable, call late_secrets_serve; or -1 */
    struct claim_ring *claims;
    struct view view;
    strings masked;
    LIST(struct late_file) files;
    strings news; /* for the user, once the command has let go of the terminal */
    bool has_lowered_score;
};

#define LATE_SECRETS_UNSET                \
    {                                     \
        .channel = -1, .view = VIEW_UNSET \
    }

/* Starts the monitor, if there will be a command. Init must exist already, or it would inherit the
 * memory that holds the claims. */
int late_secrets_start(struct run *run, struct error *err);

/* Once the probe has reported: says in the evidence whether the search finished, and waits until
 * the monitor is confined. */
int late_secrets_prove(struct run *run, struct error *err);

/* Fails if the monitor has died, and the run must then end. */
int late_secrets_serve(struct run *run, struct error *err);

/* When the command has ended: hears the monitor out, and amends the verdict. This and
 * late_secrets_close do nothing a second time. */
void late_secrets_conclude(struct run *run);

/* Says what happened, even under -q, and adds it to the report. */
void late_secrets_announce(struct run *run);

void late_secrets_close(struct run *run);
