/* The lines with which a run ends. */
#include "launcher/modules/blocks/block.h"

enum {
    SAID_LINES = 8,
    REPORTED_LINES = 20, /* of each kind */
};

static bool is_alike(struct pool *pool, const struct block *one, const struct block *other)
{
    return one->kind == BLOCK_WRITE && one->is_hint && other->is_hint &&
           streq(remedy_describe(pool, &one->remedy), remedy_describe(pool, &other->remedy));
}

/* Writes that have one remedy share a line. */
static strings lines_to_say(const struct context *context, const struct block *blocks, size_t count)
{
    strings lines = {0};
    for (size_t i = 0; i < count; i++) {
        SCOPED(pool_free) struct pool scratch = {0};
        bool is_said = context->is_quiet && blocks[i].is_hint;
        size_t others = 0;
        for (size_t j = 0; j < count && !is_said; j++) {
            if (j != i && is_alike(&scratch, &blocks[i], &blocks[j])) {
                is_said = j < i;
                others++;
            }
        }
        if (!is_said)
            list_add(context->pool, lines,
                     block_describe(context->pool, &blocks[i], context->view.workspace, others));
    }
    return lines;
}

/* The kinds take turns for the lines, so that a flood of one hides no other. Returns whether any
 * is left out. */
static bool say_some(struct context *context, const strings lines[BLOCK_KIND_COUNT])
{
    size_t shares[BLOCK_KIND_COUNT] = {0};
    size_t given = 0;
    for (size_t turn = 0; turn < (size_t)SAID_LINES * BLOCK_KIND_COUNT; turn++) {
        size_t kind = turn % BLOCK_KIND_COUNT;
        if (given < SAID_LINES && shares[kind] < lines[kind].count) {
            shares[kind]++;
            given++;
        }
    }
    bool has_more = false;
    for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
        for (size_t i = 0; i < shares[kind]; i++)
            context_say(context, "%s", lines[kind].items[i]);
        has_more |= shares[kind] < lines[kind].count;
    }
    return has_more;
}

static void add_refusals(struct context *context, const struct tally *tally)
{
    struct pool *pool = context->pool;
    uint64_t unlisted = tally->unlisted;
    array_each(list, tally->of) {
        size_t listed = 0;
        list_each(block, *list) {
            if (!block->is_hint && listed++ < REPORTED_LINES)
                list_add(pool, context->refusals,
                         block_describe(pool, block, context->view.workspace, 0));
            else if (!block->is_hint)
                unlisted += block->count;
        }
    }
    if (unlisted > 0)
        list_add(pool, context->refusals,
                 pool_format(pool, "refused %ju more", (uintmax_t)unlisted));
}

void summary_say(struct context *context, const struct tally *tally, bool is_stored)
{
    strings lines[BLOCK_KIND_COUNT];
    for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++)
        lines[kind] = lines_to_say(context, tally->of[kind].items, tally->of[kind].count);
    bool has_more = say_some(context, lines);
    if (has_more && is_stored)
        context_say(context, "refused more; 'astbox why %s' lists them", context->label.id);
    else if (has_more)
        context_say(context, "refused more");
    else if (is_stored && !context->is_quiet)
        context_say(context, "'astbox why %s' lists what was refused, and can save a profile",
                    context->label.id);
    add_refusals(context, tally);
}
