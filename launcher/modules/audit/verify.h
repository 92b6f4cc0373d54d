/* Checks that a record is complete and unaltered, for `astbox audit` and the L7 checks. */
#pragma once

#include "launcher/modules/audit/chain.h"
#include "launcher/modules/audit/lines.h"

enum audit_result {
    AUDIT_UNSEALED, /* nothing is wrong so far, and nothing is proven */
    AUDIT_SEALED,
    AUDIT_BROKEN,
    AUDIT_UNKNOWN_KEY,
};

struct audit {
    const struct public_key *trusted; /* NULL if no key is */
    const char *expected_run;         /* NULL if any will do */
    bool is_live;                     /* a supervisor was still writing it before it was read */

    enum audit_result result;
    uint64_t lines; /* how many were checked; the last is where it broke */
    char run[32];
    char detail[256];
    bool is_chained;
    struct digits link;
};

void audit_line(struct audit *audit, struct line line);
/* The same, for a caller that has ENTRY from line_parse. */
void audit_entry(struct audit *audit, struct line line, const json_t *entry);

/* Gives it every line of FD, and concludes. Returns -1, with errno, only if FD cannot be read. */
int audit_file(struct audit *audit, int fd);

const char *audit_result_name(enum audit_result result);
