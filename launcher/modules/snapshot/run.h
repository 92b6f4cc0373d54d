/* A snapshot's part in one run. */
#pragma once

#include "common/loop.h"
#include "launcher/core/profile.h"
#include "launcher/modules/snapshot/job.h"

struct snapshot_run {
    struct job job;
    int store;
    /* The one to replay, which stays whole whatever becomes of its name. */
    struct snapshot snapshot;
    struct package_settings settings; /* what the sandbox's package managers are told */
    struct helper server;
    struct watch progress;

    struct job_result result;
    bool failed;
    struct error error;
};

/* NULL on failure. */
struct snapshot_run *snapshot_run_new(struct pool *pool, const struct host *host,
                                      enum job_kind kind, const char *name, struct error *err);

/* For `snapshot create`, before `configure`: the run with PROFILE is to be recorded into RUN. */
int snapshot_record(struct profile *profile, struct snapshot_run *run, struct error *err);
