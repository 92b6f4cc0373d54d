/* The two confined helpers that read what a sandbox is shown.
 *
 * The scanner makes one pass before the run, sends its findings, and ends with FINDING_SUMMARY. It
 * leaves an inotify watch on each directory, which the monitor takes over.
 *
 * The monitor watches for secrets that the host adds or replaces during the run. It sends
 * FINDING_SUMMARY once it is confined. It then sends each secret as a finding, and the supervisor
 * answers with one byte: an enum mask_result. If the file was read before it had its mask, the
 * monitor sends FINDING_OPENED; `code` is 0 if a read was seen, and EAGAIN if none could have been.
 * When the supervisor shuts down its side, the monitor catches up, sends FINDING_SUMMARY, and ends.
 */
#pragma once

#include "programs/scan/protocol/claim_ring.h"
#include "programs/scan/protocol/findings.h"

enum mask_result {
    MASK_MISSING,
    MASK_ADDED,
    MASK_WAS_THERE,
};

struct monitor_request {
    const struct scan_request *scan;
    const struct buf *journal; /* the scanner's FINDING_JOURNAL records, joined */
    const struct claim_ring *claims;
};

/* For helper_start, with a stream for a channel. */
int scanner_main(void *scan_request, int channel);
int monitor_main(void *monitor_request, int channel);
