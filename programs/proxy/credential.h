/* A route together with its secret. */
#pragma once

#include "programs/proxy/protocol/policy.h"
#include "programs/proxy/scrub.h"
#include "programs/proxy/tls.h"

struct credential {
    const struct route *route;
    const char *header_value;
    strings secrets;        /* as it was given, and as Basic authentication sends it */
    struct needles needles; /* those of every route to the same host */
    struct tls_trust trust; /* `pem` is NULL unless the route has a ca_file */
};

/* Reads ROUTE's secret from FD. No error shows any of it. */
int credential_load(struct pool *pool, const struct route *route, int fd,
                    struct credential *credential, struct error *err);
/* Makes CREDENTIAL's responses be scrubbed of OTHER's secret, if their host is the same: what it is
 * sent through one route, it may show through another. */
void credential_watch_for(struct pool *pool, struct credential *credential,
                          const struct credential *other);
