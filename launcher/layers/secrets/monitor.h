/* The confined process that watches for secrets which the host adds or replaces during a run.
 *
 * It sends FINDING_SUMMARY once it is confined. It sends each secret as a finding, and the
 * supervisor answers with one byte: an enum mask_result. It then sends FINDING_OPENED if the file
 * was read before it had its mask; `code` is 0 if a read was seen, and EAGAIN if none could have
 * been. When the supervisor shuts down its side, the monitor catches up, sends FINDING_SUMMARY, and
 * exits. */
#pragma once

#include "launcher/layers/secrets/claims.h"
#include "launcher/layers/secrets/scan.h"

enum mask_result {
    MASK_MISSING,
    MASK_ADDED,
    MASK_WAS_THERE,
};

_Noreturn void monitor_main(const struct scan_request *request, const struct buf *journal,
                            const struct claim_ring *ring, int channel);
