/* A record's lines as people read them. */
#pragma once

#include <jansson.h>

#include "common/buf.h"

/* Appends one line of text for ENTRY, or none for the probe's. ENTRY is untrusted. */
void timeline_add(struct buf *out, const json_t *entry);
