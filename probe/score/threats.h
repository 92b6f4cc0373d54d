/* What a fingerprint means for the taxonomy's seven threats. */
#pragma once

#include "probe/score/fingerprint.h"

enum coverage {
    COVERAGE_NONE,
    COVERAGE_PARTIAL,
    COVERAGE_FULL,
};

enum {
    THREAT_COUNT = 9, /* the seven, and the two halves of T3 */
};

struct threat {
    const char *id;
    const char *name;
    bool is_half;
    int needs[LAYER_COUNT]; /* each layer's level for full cover; 0 if it has no part */
};

extern const struct threat threats[THREAT_COUNT];

enum coverage threat_coverage(const struct threat *threat, const struct fingerprint *fingerprint);
/* The layers that fall short of full cover, at the levels that would give it. */
struct fingerprint threat_gap(const struct threat *threat, const struct fingerprint *fingerprint);
const char *coverage_name(enum coverage coverage);
