/* What the proxy needs from the host's files and programs, fetched for it. */
#pragma once

#include "common/buf.h"
#include "programs/proxy/protocol.h"

/* Returns a descriptor for a memory file that holds the secret. The kernel moves the bytes there,
 * so that they are never in this process's memory, nor in a sandbox's init, which is a copy of it.
 */
int sources_fetch_secret(const struct source *source, const char *const *environment,
                         struct error *err);

/* Appends the certificates in PATH, and nothing else that the file holds, such as a key. */
int sources_read_certificates(const char *path, struct buf *pem, struct error *err);

/* The distribution's bundle of trusted certificates, or NULL. */
const char *sources_system_bundle(void);
/* The files whose certificates the host's side trusts, as the caller's ENVIRONMENT has them. */
strings sources_trust_files(struct pool *pool, const char *const *environment,
                            const char *system_bundle);
