/* The report on a sandbox that astbox did not build. */
#pragma once

#include "launcher/core/score_card.h"
#include "probe/score/aisi.h"

struct expectation {
    struct fingerprint target; /* blank if nothing is expected */
    struct aisi_demands aisi;
    bool exact;
};

/* SUBJECT is the wrapper's command line, or NULL if the evidence is from inside only. */
json_t *report_of_external(const struct evidence *evidence, const struct expectation *expected,
                           const char *subject);
