/* The proxy's confinement. The supervisor starts the process in new namespaces, and the process
 * then locks itself in, so that there is room for an exec between the two. */
#pragma once

#include "common/helper.h"

/* What the jail is built from. Seccomp is always used. */
struct jail {
    bool namespaces;  /* this host lets us make them */
    int landlock_abi; /* 0 if there is no Landlock */
    bool change_user; /* started by root: the proxy becomes this unprivileged user */
    uid_t uid;
    gid_t gid;
};

/* Starts the proxy at PROGRAM as the first process of new user and pid namespaces, with DIAGNOSTICS
 * as its standard error. */
int jail_start_proxy(const struct jail *jail, const char *program, int diagnostics,
                     struct helper *proxy, struct error *err);

/* For that process. Afterwards it has no files, network, privileges or way to get any: it can use
 * memory, and the descriptors that it has or is sent. */
int jail_lock(const struct jail *jail, struct error *err);

/* Runs FUNCTION in a new process that is confined exactly as the proxy is. The process exits with 1
 * if it cannot be confined, or if FUNCTION returns -1. */
int jail_start_function(const struct jail *jail, int (*function)(void *data, int channel),
                        void *data, struct helper *helper, struct error *err);
