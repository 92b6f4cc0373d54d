#include "programs/stage/refs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

#include "common/path.h"
#include "common/text.h"
#include "common/walk.h"
#include "programs/stage/saver.h"

/* It is to be a path beneath refs/, and a word in a line. */
static bool is_ref_name(const char *name)
{
    for (const char *next = name; *next; next++) {
        if ((unsigned char)*next <= ' ')
            return false;
    }
    return starts_with(name, "refs/") && strlen(name) < PATH_MAX / 4 && !strstr(name, "/.") &&
           !strstr(name, "//") && !ends_with(name, "/") && !ends_with(name, ".lock");
}

static bool is_ref_value(const char *value)
{
    if (starts_with(value, REF_IS_SYMBOLIC))
        return is_ref_name(value + strlen(REF_IS_SYMBOLIC));
    size_t length = strspn(value, "0123456789abcdef");
    return !value[length] && (length == 40 || length == 64);
}

const char *ref_parse_value(struct pool *pool, const struct buf *text)
{
    const char *value = pool_copy_n(pool, buf_text(text), strcspn(buf_text(text), "\n"));
    return is_ref_value(value) ? value : NULL;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct ref *)left)->name, ((const struct ref *)right)->name);
}

void refs_sort(ref_table *table)
{
    if (table->count > 1)
        qsort(table->items, table->count, sizeof *table->items, by_name);
}

bool refs_parse(struct pool *pool, const struct buf *text, ref_table *table)
{
    strings lines = text_split(pool, buf_text(text), "\n");
    list_each(line, lines) {
        if (**line == '#' || **line == '^')
            continue;
        const char *space = strrchr(*line, ' ');
        if (!space)
            return false;
        struct ref ref = {space + 1, pool_copy_n(pool, *line, (size_t)(space - *line))};
        if (!is_ref_name(ref.name) || !is_ref_value(ref.value))
            return false;
        list_add(pool, *table, ref);
    }
    refs_sort(table);
    return content_is_text(text);
}

struct lister {
    const char *common;
    int64_t since_ns;
    struct buf *out;
};

/* Git passes over a file whose name is not a ref's, such as a lock. */
static int list_dir(void *data, struct walk_dir *dir)
{
    const struct lister *lister = data;
    struct stat status;
    if (walk_list(dir) < 0 || fstat(dir->fd, &status) < 0 ||
        changed_since(&status, lister->since_ns))
        return -1;
    listing_each(entry, dir->listing.data, dir->listing.length) {
        SCOPED(pool_free) struct pool pool = {0};
        SCOPED(base_free) struct base file = {0};
        const char *path = path_join(&pool, dir->path, entry->name);
        const char *name = path_beneath(path, lister->common);
        if (!is_ref_name(name))
            continue;
        if (entry->type == DT_DIR) {
            (void)walk_descend(dir, entry->name);
            continue;
        }
        const char *value = read_unchanged(path, PATH_MAX, lister->since_ns, &file) < 0
                                ? NULL
                                : ref_parse_value(&pool, &file.content);
        if (!value)
            return -1;
        buf_format(lister->out, "%s %s\n", value, name);
    }
    return 0;
}

bool refs_list_loose(const char *common, int64_t since_ns, struct buf *out)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct stat status;
    if (lstat(path_join(&pool, common, "reftable"), &status) == 0)
        return false;
    struct walk walk = {AT_FDCWD, list_dir, .data = &(struct lister){common, since_ns, out}};
    (void)walk_add(&walk, path_join(&pool, common, "refs"));
    return walk_tree(&walk) == 0;
}

const char *ref_table_get(const ref_table *table, const char *name)
{
    const struct ref *found = table->count == 0
                                  ? NULL
                                  : bsearch(&(struct ref){.name = name}, table->items, table->count,
                                            sizeof *table->items, by_name);
    return found ? found->value : "";
}

static size_t count_before(const ref_table *table, const char *name)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(table->items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The character after the slash is the zero. */
ref_table ref_table_beneath(const ref_table *table, const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    size_t first = count_before(table, pool_format(&pool, "%s/", name));
    size_t end = count_before(table, pool_format(&pool, "%s0", name));
    return first < end ? (ref_table){table->items + first, end - first} : (ref_table){0};
}

const char *refs_get(const struct refs *refs, const char *name)
{
    const char *loose = ref_table_get(&refs->loose, name);
    return *loose ? loose : ref_table_get(&refs->packed, name);
}

/* A line that starts with ^ belongs to the tag before it. */
void refs_unpack(const struct buf *text, const strings *names, struct buf *out)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings lines = text_split(&pool, buf_text(text), "\n");
    bool is_dropped = false;
    list_each(line, lines) {
        if (**line != '^')
            is_dropped = **line != '#' && strings_sorted_contain(names, strrchr(*line, ' ') + 1);
        if (!is_dropped)
            buf_format(out, "%s\n", *line);
    }
}
