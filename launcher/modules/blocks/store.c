#include "launcher/modules/blocks/store.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/stored.h"
#include "common/tree.h"

#define BLOCKS_FILE "blocks.json"

enum {
    BLOCKS_VERSION = 1,
    MAX_FILE_BYTES = 32 << 20,
};

void blocks_remove(const char *dir)
{
    SCOPED_FD fd = open(dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        tree_empty(fd);
    (void)rmdir(dir);
}

static void prune_oldest(struct pool *pool, const char *state)
{
    found_runs all = lookup_all(pool, state, COLLECTION_BLOCKS);
    for (size_t i = 0; i + MAX_STORED_RUNS < all.count; i++) {
        if (!all.items[i].is_live)
            blocks_remove(all.items[i].dir);
    }
}

static void prune_older(struct pool *pool, const char *state, enum collection collection,
                        int64_t before_ns)
{
    found_runs all = lookup_all(pool, state, collection);
    list_each(run, all) {
        struct stat status;
        if (!run->is_live && stat(run->dir, &status) == 0 &&
            timespec_ns(status.st_mtim) < before_ns)
            blocks_remove(run->dir);
    }
}

void blocks_prune_older(struct pool *pool, const char *state, int64_t before_ns)
{
    prune_older(pool, state, COLLECTION_BLOCKS, before_ns);
    prune_older(pool, state, COLLECTION_UNBLOCKED, before_ns);
}

/* The label goes without the command's arguments, which may be secret. */
int blocks_store_none(const struct context *context, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *state = context->view.state;
    if (access(collection_dir(&pool, state, COLLECTION_BLOCKS, ""), F_OK) < 0)
        return 0;
    struct run_label label = context->label;
    label.command.count = label.command.count > 0;
    if (collection_add(&pool, state, COLLECTION_UNBLOCKED, &label, &(const char *){0}, err) < 0)
        return -1;
    found_runs all = lookup_all(&pool, state, COLLECTION_UNBLOCKED);
    for (size_t i = 0; i + 1 < all.count; i++)
        blocks_remove(all.items[i].dir);
    return 0;
}

/* A variable's value may be a secret, and JSON would change a value that is not UTF-8. */
static json_t *json_options(struct pool *pool, const struct profile *profile)
{
    json_t *options = json_array();
    list_each(flag, profile->flags) {
        const char *equals = streq(flag->origin, "--env") ? strchr(flag->value, '=') : NULL;
        json_t *value = json_text(
            equals ? pool_format(pool, "%.*s=...", (int)(equals - flag->value), flag->value)
                   : flag->value);
        bool is_cut = equals || !streq(json_text_of(value), flag->value);
        json_add(options,
                 json_pack("{ss so sb}", "flag", flag->origin, "value", value, "is_cut", is_cut));
    }
    return options;
}

int blocks_store(const struct context *context, const struct tally *tally, bool is_first,
                 struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf text = {0};
    const char *state = context->view.state;
    const char *dir = collection_dir(&pool, state, COLLECTION_BLOCKS, context->label.id);
    if (is_first && collection_add(&pool, state, COLLECTION_BLOCKS, &context->label, &dir, err) < 0)
        return -1;
    SCOPED_JSON json = json_pack("{si so sI}", "version", BLOCKS_VERSION, "blocks",
                                 json_blocks(tally), "unlisted", (json_int_t)tally->unlisted);
    json_put(json, "profiles", json_texts(&context->profile->references));
    json_put(json, "options", json_options(&pool, context->profile));
    json_render(&text, json);
    if (state_replace(AT_FDCWD, path_join(&pool, dir, BLOCKS_FILE), text.data, text.length) < 0)
        return fail_errno(err, "cannot write in %s", dir);
    if (is_first)
        prune_oldest(&pool, state);
    return 0;
}

json_t *blocks_load(struct pool *pool, const struct found_run *run, struct error *err)
{
    SCOPED(buf_free) struct buf text = {0};
    const char *path = path_join(pool, run->dir, BLOCKS_FILE);
    if (file_read(AT_FDCWD, path, MAX_FILE_BYTES, &text) < 0) {
        error_set(err, ERROR_FAILED, errno, "cannot read %s", path);
        return NULL;
    }
    json_t *json = json_loadb(buf_text(&text), text.length, 0, NULL);
    if (json_integer_value(json_object_get(json, "version")) == BLOCKS_VERSION &&
        json_is_array(json_object_get(json, "blocks")))
        return json;
    json_decref(json);
    error_set(err, ERROR_FAILED, 0, "%s is damaged, or was written by a later astbox", path);
    return NULL;
}
