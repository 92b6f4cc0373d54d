#include <stdlib.h>

#include "common/fd.h"
#include "programs/snapshot/server.h"

enum {
    FIRST_ERROR_STATUS = 400
};

void server_set_outcome(struct store_server *server, const struct manifest *manifest)
{
    memcpy(server->outcome.name, server->job.name, sizeof server->outcome.name);
    server->outcome.digest = manifest->digest;
    server->outcome.responses = manifest->responses;
    server->outcome.bytes = manifest->bytes;
}

/* Each of SETTINGS is about what comes before its first SEPARATOR. */
static strings override(struct pool *pool, const strings *older, const strings *newer,
                        const char *separator)
{
    strings merged = {0};
    list_each(old, *older) {
        bool stays = true;
        list_each(new, *newer)
            stays &= strncmp(*old, *new, strcspn(*old, separator) + 1) != 0;
        if (stays)
            list_add(pool, merged, *old);
    }
    list_each(new, *newer)
        list_add(pool, merged, *new);
    return merged;
}

void catalogue_inherit(struct pool *pool, struct catalogue *catalogue,
                       const struct catalogue *older)
{
    struct package_settings *settings = &catalogue->settings;
    settings->variables = override(pool, &older->settings.variables, &settings->variables, "=");
    settings->lines = override(pool, &older->settings.lines, &settings->lines, "\t");
    entry_list all = {0};
    list_each(entry, older->entries)
        list_add(pool, all, *entry);
    list_each(entry, catalogue->entries)
        list_add(pool, all, *entry);
    catalogue->entries = all;
}

static int compare_requests(const struct entry *left, const struct entry *right)
{
    int order = strcmp(left->url, right->url);
    order = order ? order : strcmp(left->method, right->method);
    order = order ? order : strcmp(left->accept, right->accept);
    return order ? order : strcmp(left->range, right->range);
}

static int compare_in_time(const void *left, const void *right)
{
    const struct entry *first = *(const struct entry *const *)left;
    const struct entry *second = *(const struct entry *const *)right;
    int order = compare_requests(first, second);
    return order ? order : (first > second) - (first < second);
}

/* The later answer wins, but an error never takes the place of something that worked. */
void catalogue_deduplicate(struct pool *pool, struct catalogue *catalogue)
{
    LIST(const struct entry *) sorted = {0};
    list_each(entry, catalogue->entries)
        list_add(pool, sorted, entry);
    if (sorted.count > 0)
        qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_in_time);
    entry_list kept = {0};
    list_each(entry, sorted) {
        struct entry *last = kept.count > 0 ? &kept.items[kept.count - 1] : NULL;
        if (!last || compare_requests(last, *entry) != 0)
            list_add(pool, kept, **entry);
        else if ((*entry)->status < FIRST_ERROR_STATUS || last->status >= FIRST_ERROR_STATUS)
            *last = **entry;
    }
    catalogue->entries = kept;
}

static int compare_bodies(const void *left, const void *right)
{
    const struct entry *first = left;
    const struct entry *second = right;
    int order = strcmp(first->sha256, second->sha256);
    order = order ? order : strcmp(first->blocks, second->blocks);
    return order ? order : (first->size > second->size) - (first->size < second->size);
}

entry_list catalogue_bodies(struct pool *pool, const struct catalogue *catalogue)
{
    entry_list all = {0};
    entry_list different = {0};
    list_each(entry, catalogue->entries) {
        if (entry->size > 0)
            list_add(pool, all, *entry);
    }
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, compare_bodies);
    list_each(entry, all) {
        if (entry == all.items || compare_bodies(entry - 1, entry) != 0)
            list_add(pool, different, *entry);
    }
    return different;
}

static int add_host(struct pool *pool, const struct entry *entry, destinations *hosts,
                    struct error *err)
{
    struct destination origin;
    (void)entry_origin(pool, entry, &origin);
    if (!destinations_cover(hosts, origin))
        list_add(pool, *hosts, origin);
    if (hosts->count > MAX_SNAPSHOT_HOSTS)
        return fail(err, "a snapshot holds at most %d hosts", MAX_SNAPSHOT_HOSTS);
    return 0;
}

static int render(struct pool *pool, const struct catalogue *catalogue, struct manifest *manifest,
                  struct buf *list, struct error *err)
{
    *manifest =
        (struct manifest){.settings = catalogue->settings, .responses = catalogue->entries.count};
    list_each(entry, catalogue->entries) {
        if (add_host(pool, entry, &manifest->hosts, err) < 0)
            return -1;
        entry_format(list, entry);
    }
    entry_list bodies = catalogue_bodies(pool, catalogue);
    list_each(body, bodies)
        manifest->bytes += body->size;
    manifest->list_size = list->length;
    manifest->list_sha256 = sha256_text_of(buf_text(list), list->length);

    SCOPED(buf_free) struct buf head = {0};
    manifest_format_head(&head, manifest);
    manifest->head = pool_copy(pool, head.data);
    manifest->digest = sha256_text_of(head.data, head.length);
    return 0;
}

int snapshot_open(struct pool *pool, int store, const char *name, struct snapshot *snapshot,
                  struct error *err)
{
    if (snapshot_open_files(store, name, snapshot, err) < 0)
        return -1;
    if (manifest_read(pool, snapshot->manifest_file, &snapshot->manifest, err) < 0)
        return fail_within(err, "the snapshot '%s'", name);
    return 0;
}

int catalogue_check_head(const struct manifest *manifest, struct error *err)
{
    if (!streq(sha256_text_of(manifest->head, strlen(manifest->head)).text, manifest->digest.text))
        return fail(err, "its manifest has been changed");
    return 0;
}

int catalogue_read(struct pool *pool, const struct snapshot *snapshot, struct catalogue *catalogue,
                   struct error *err)
{
    const struct manifest *manifest = &snapshot->manifest;
    SCOPED(buf_free) struct buf list = {0};
    if (catalogue_check_head(manifest, err) < 0 ||
        manifest_read_list(snapshot->manifest_file, manifest, &list, err) < 0)
        return -1;
    if (!streq(sha256_text_of(buf_text(&list), list.length).text, manifest->list_sha256.text))
        return fail(err, "its manifest has been changed");
    *catalogue = (struct catalogue){.settings = manifest->settings};
    if (manifest_parse_list(pool, &list, &catalogue->entries, err) < 0)
        return -1;

    struct manifest again;
    buf_resize(&list, 0);
    catalogue_deduplicate(pool, catalogue);
    if (render(pool, catalogue, &again, &list, err) < 0)
        return -1;
    return streq(again.digest.text, manifest->digest.text)
               ? 0
               : fail(err, "its manifest does not agree with itself");
}

int catalogue_write(struct pool *pool, const struct catalogue *catalogue, int dir,
                    struct manifest *manifest, struct error *err)
{
    SCOPED(buf_free) struct buf list = {0};
    SCOPED(buf_free) struct buf text = {0};
    if (render(pool, catalogue, manifest, &list, err) < 0)
        return -1;
    buf_format(&text, MANIFEST_FORMAT MANIFEST_VERSION "%s\n%s", manifest->digest.text,
               manifest->head);
    if (catalogue->entries.count > MAX_RESPONSES || list.length > MAX_LIST_BYTES ||
        text.length > MAX_MANIFEST_HEAD_BYTES)
        return fail(err, "a snapshot holds at most %d responses, with 256 MiB of URLs and headers",
                    MAX_RESPONSES);
    /* Reading it back holds it to every rule that a replay will. */
    if (manifest_parse_list(pool, &list, &(entry_list){0}, err) < 0)
        return -1;
    buf_add_n(&text, buf_text(&list), list.length);
    if (file_create(dir, "manifest", 0600, text.data, text.length) < 0)
        return fail_errno(err, "cannot write the snapshot's manifest");
    return 0;
}
