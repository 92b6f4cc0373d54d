#include "launcher/modules/blocks/block.h"

#include "launcher/core/change_report.h"

static const struct {
    const char *name;
    const char *opening;
} kinds[BLOCK_KIND_COUNT] = {
    [BLOCK_HOST] = {"host", ""},
    [BLOCK_WRITE] = {"write", "a write to "},
    [BLOCK_CALL] = {"call", "the system call "},
    [BLOCK_COMMAND] = {"command", "a command"},
};

size_t tally_count(const struct tally *tally)
{
    size_t count = 0;
    array_each(list, tally->of)
        count += list->count;
    return count;
}

json_t *json_blocks(const struct tally *tally)
{
    json_t *all = json_array();
    array_each(list, tally->of) {
        list_each(block, *list) {
            json_t *entry = json_pack("{ss so sI}", "kind", kinds[block->kind].name, "subject",
                                      json_text(block->subject), "count", (json_int_t)block->count);
            remedy_put(entry, &block->remedy);
            json_put(entry, "not_saved", json_text(block->remedy.why_not_saved));
            json_put(entry, "replaces", json_text(block->remedy.replaced_grant));
            json_add(all, entry);
        }
    }
    return all;
}

const char *block_describe(struct pool *pool, const struct block *block, const char *workspace,
                           size_t others)
{
    const char *subject = block->kind == BLOCK_WRITE     ? change_show(workspace, block->subject)
                          : block->kind == BLOCK_COMMAND ? ""
                                                         : block->subject;
    bool shows_count = block->count > 1 && others == 0;
    return pool_format(pool, "refused %s%s%s: %s%s", kinds[block->kind].opening, subject,
                       others ? pool_format(pool, " and %zu more", others) : "",
                       remedy_describe(pool, &block->remedy),
                       shows_count ? pool_format(pool, " (%ju times)", (uintmax_t)block->count)
                                   : "");
}
