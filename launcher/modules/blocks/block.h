/* One thing that was refused, however often. */
#pragma once

#include "launcher/modules/blocks/blocks.h"
#include "launcher/modules/blocks/remedy.h"

enum {
    MAX_BLOCKS_OF_A_KIND = 200
};

struct block {
    enum block_kind kind;
    const char *subject;
    const char *cause; /* as it was noted; may be NULL */
    uint64_t count;
    struct remedy remedy;
    /* A write to a directory that was missing. Programs often make it and try again. */
    bool lacks_dir;
    bool changes_dir; /* a write that makes or removes a name */
    bool is_hint;     /* its line tells what exists on the host, so -q leaves it out */
};

struct tally {
    LIST(struct block) of[BLOCK_KIND_COUNT]; /* each in the order of first refusal */
    uint64_t unlisted;                       /* refusals for which there was no room */
};

size_t tally_count(const struct tally *tally);
json_t *json_blocks(const struct tally *tally);

/* As in "refused a write to PATH and 2 more: WHY". OTHERS have the same remedy. */
const char *block_describe(struct pool *pool, const struct block *block, const char *workspace,
                           size_t others);

/* summary.c */

/* Says a few of the blocks, and adds to the context's `refusals`. */
void summary_say(struct context *context, const struct tally *tally, bool is_stored);
