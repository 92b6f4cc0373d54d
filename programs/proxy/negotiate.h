/* What RFC 9110 has a server work out from a request's headers. Pure. */
#pragma once

#include "programs/snapshot/protocol/manifest.h"

/* A request's headers; NULL for those that it lacks. */
struct request_headers {
    const char *method;
    const char *accept, *range, *if_range;
    const char *if_match, *if_none_match, *if_modified_since, *if_unmodified_since;
};

/* How well ENTRY, which has the right URL, answers: the higher the better, and 0 for not at all. */
unsigned negotiate_fit(const struct entry *entry, const struct request_headers *headers);

struct answer {
    unsigned status;
    uint64_t first, end; /* the part of the body that goes with it */
};

/* Applies conditions and a range. */
struct answer negotiate_answer(const struct entry *entry, const struct request_headers *headers);
