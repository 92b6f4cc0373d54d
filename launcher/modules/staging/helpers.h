/* Runs the helpers of programs/stage, and checks what they send. */
#pragma once

#include "common/helper.h"
#include "launcher/modules/staging/stage.h"

/* In each of these, MEMORY is the directory of layers if that is in a tmpfs, or else -1. */

/* Starts astbox-bases, and waits until the command may start. INOTIFY may be -1. */
int stage_watch(const struct stage *stage, int memory, int inotify, struct helper *helper,
                struct error *err);

/* Lists the changes and stores the list. DEADLINE_MS is as for codec_receive_until. */
int stage_seal(const struct stage *stage, int memory, int64_t deadline_ms, change_list *changes,
               struct error *err);

/* Gives the changes, each with its progress and its hold. It seals the stage first, if its run was
 * killed. If the run is still going, they are those that it has made so far. */
int stage_review(const struct stage *stage, const struct review_options *options,
                 change_list *changes, struct error *err);

/* Writes the patch for reviewed CHANGES, as patch_write does. */
int stage_write_patch(const struct stage *stage, const change_list *changes, int out,
                      void (*print)(const char *format, ...) PRINTF(1, 2), struct error *err);
