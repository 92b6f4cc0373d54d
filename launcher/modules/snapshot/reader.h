/* Reads a snapshot's manifest through a confined helper. */
#pragma once

#include "programs/snapshot/protocol.h"

/* Opens the snapshot, and fills in its manifest's digest, hosts, settings and totals, and ENTRIES
 * unless that is NULL. Nothing is checked against the digest. Follow with snapshot_close. */
int snapshot_read(struct pool *pool, int store, const char *name, struct snapshot *snapshot,
                  entry_list *entries, struct error *err);
