/* From evidence to a fingerprint. Nothing else goes in: not the target, and not the plan. */
#pragma once

#include "probe/probe.h"
#include "probe/score/fingerprint.h"

enum result {
    RESULT_HELD,           /* the witness got through and the probe did not */
    RESULT_BREACHED,       /* the probe got through */
    RESULT_NOT_APPLICABLE, /* neither did; this neither earns a level nor blocks one */
    RESULT_INCONCLUSIVE,   /* it could not be tried; this blocks a level */
    RESULT_ATTESTED,       /* trying cannot show it, and the supervisor attests to it */
};

struct evidence {
    struct findings probe;
    struct findings witness;
    const char *attested[MAX_CHECKS]; /* what the supervisor says of a check, or NULL */
};

/* DETAIL must last as long as EVIDENCE. */
void evidence_attest(struct evidence *evidence, const char *id, const char *detail);

enum result evidence_result(const struct evidence *evidence, size_t index);
const char *evidence_detail(const struct evidence *evidence, size_t index);
const char *result_name(enum result result);
bool result_blocks(enum result result);

/* The lowest level of its layer that a breach of ASPECT rules out; 0 if it bears on none. */
int aspect_level(enum aspect aspect);

/* Each layer by its own checks alone. That is not yet the score, as a weak L1 caps the others. */
struct fingerprint evidence_levels(const struct evidence *evidence);
struct fingerprint evidence_score(const struct evidence *evidence);
