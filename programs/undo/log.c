#include "programs/undo/log.h"

#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/path.h"

struct loss {
    uint64_t object;
    const char *why;
};

struct parser {
    FILE *from;
    char *fields[2];
    size_t capacities[2];
    size_t length; /* of the record */
    bool is_damaged;
};

static void parser_free(struct parser *parser)
{
    array_each(field, parser->fields)
        free(*field);
}

static bool parse_heading(const char *text, struct journal_record *record)
{
    struct file_state *state = &record->state;
    uint64_t *const numbers[] = {&record->object, &state->mode,     &state->device, &state->inode,
                                 &state->size,    &state->modified, &state->links};
    if (!*text || !strchr("BUAISLHNMRFE", *text) || text[1] != ' ')
        return false;
    record->kind = (enum journal_kind)text[0];
    text += 2;
    array_each(number, numbers) {
        size_t digits = strspn(text, "0123456789abcdef");
        if (digits == 0 || digits > 16 || text[digits] != ' ')
            return false;
        **number = strtoull(text, NULL, 16);
        text += digits + 1;
    }
    record->path = text;
    return state->mode <= (S_IFMT | ALLPERMS) && strlen(text) < PATH_MAX && path_is_plain(text);
}

/* RECORD lasts until the next call. One that is cut short is not damage, and is left unread. */
static bool next_record(struct parser *parser, struct journal_record *record)
{
    parser->length = 0;
    for (size_t i = 0; i < COUNT(parser->fields); i++) {
        ssize_t length = getdelim(&parser->fields[i], &parser->capacities[i], '\0', parser->from);
        parser->length += length > 0 ? (size_t)length : 0;
        if (length <= 0 || parser->fields[i][length - 1] != '\0') {
            (void)fseek(parser->from, -(long)parser->length, SEEK_CUR);
            return false;
        }
    }
    record->text = parser->fields[1];
    parser->is_damaged =
        !parse_heading(parser->fields[0], record) || strlen(record->text) >= PATH_MAX;
    return !parser->is_damaged;
}

static int compare_numbers(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct logged_path *)left)->path,
                  ((const struct logged_path *)right)->path);
}

static int by_inode(const void *left, const void *right)
{
    const struct file_state *first = &((const struct logged_file *)left)->last;
    const struct file_state *second = &((const struct logged_file *)right)->last;
    int order = compare_numbers(first->inode, second->inode);
    return order ? order : compare_numbers(first->device, second->device);
}

static int by_object(const void *left, const void *right)
{
    return compare_numbers(((const struct loss *)left)->object,
                           ((const struct loss *)right)->object);
}

/* In place of any item that compares as equal. */
static void put(void *item, void **tree, int (*compare)(const void *, const void *))
{
    void **node = tsearch(item, tree, compare);
    if (!node)
        out_of_memory();
    *node = item;
}

static void *get(const void *key, void *const *tree, int (*compare)(const void *, const void *))
{
    void **node = tfind(key, tree, compare);
    return node ? *node : NULL;
}

struct logged_path *log_find_path(const struct log *log, const char *path)
{
    return get(&(struct logged_path){.path = path}, &log->by_path, by_path);
}

struct logged_file *log_find_file(const struct log *log, const struct file_state *state)
{
    struct logged_file key = {.last = *state};
    return S_ISREG(state->mode) ? get(&key, &log->by_inode, by_inode) : NULL;
}

static struct logged_path *path_for(struct log *log, const char *name)
{
    struct logged_path *path = log_find_path(log, name);
    if (path)
        return path;
    size_t size = strlen(name) + 1;
    path = pool_alloc(log->pool, sizeof *path + size);
    path->path = memcpy(path + 1, name, size);
    put(path, &log->by_path, by_path);
    list_add(log->pool, log->paths, path);
    return path;
}

static struct logged_file *add_file(struct log *log, const struct file_state *state)
{
    if (!state->mode)
        return NULL;
    struct logged_file *file = pool_alloc(log->pool, sizeof *file);
    file->last = *state;
    if (S_ISREG(state->mode))
        put(file, &log->by_inode, by_inode);
    return file;
}

static void note_mask(struct logged_file *file, const struct journal_record *record)
{
    if (file && S_ISREG(record->state.mode) && record->text && streq(record->text, JOURNAL_MASKED))
        file->is_masked = true;
}

/* A known inode with a new object has been changed by the host, and starts anew. */
static void fold_before(struct log *log, const struct journal_record *record)
{
    struct logged_file *file = log_find_file(log, &record->state);
    if ((!file || file->object != record->object) && (file = add_file(log, &record->state))) {
        file->first = record->state;
        file->object = S_ISREG(record->state.mode) ? record->object : 0;
        file->target = S_ISLNK(record->state.mode) ? pool_copy(log->pool, record->text) : NULL;
    }
    note_mask(file, record);
    struct logged_path *path = path_for(log, record->path);
    struct earlier_index *earlier = NULL;
    if (path->index_object) {
        earlier = pool_alloc(log->pool, sizeof *earlier);
        *earlier = (struct earlier_index){path->before, path->index_object, path->earlier};
    }
    *path = (struct logged_path){path->path,
                                 file,
                                 file,
                                 path->hold,
                                 .earlier = earlier,
                                 .is_changed = true,
                                 .is_busy = true,
                                 .hides_secret = path->hides_secret};
}

static void fold_after(struct log *log, const struct journal_record *record)
{
    struct logged_path *path = path_for(log, record->path);
    path->after = log_find_file(log, &record->state);
    if (!path->after)
        path->after = add_file(log, &record->state);
    path->index_object = record->object;
    path->is_busy = false;
    if (!path->after)
        return;
    path->after->last = record->state;
    path->after->is_shared |= path->is_shared;
    note_mask(path->after, record);
}

static void fold_shared(struct logged_path *path)
{
    path->is_shared = true;
    if (path->after)
        path->after->is_shared = true;
}

static void fold_loss(struct log *log, const struct journal_record *record)
{
    struct loss *loss = pool_alloc(log->pool, sizeof *loss);
    *loss = (struct loss){record->object, pool_copy(log->pool, record->text)};
    put(loss, &log->losses, by_object);
}

static void fold_hold(struct log *log, const struct journal_record *record)
{
    struct logged_path *path = path_for(log, record->path);
    if (!path->hold)
        path->hold = pool_alloc(log->pool, sizeof *path->hold);
    *path->hold = (struct journal_hold){path->path, record->object, record->state,
                                        .why = pool_copy(log->pool, record->text)};
    if (record->kind != JOURNAL_HOLD_NEW)
        return;
    path->hold->host = (struct file_state){0};
    list_add(log->pool, log->head.placeholders,
             (struct journal_placeholder){path->path, record->state});
}

void log_fold(struct log *log, const struct journal_record *record)
{
    log->head.last_object = MAX(log->head.last_object, record->object);
    switch (record->kind) {
    case JOURNAL_BEFORE:
        fold_before(log, record);
        break;
    case JOURNAL_BUSY:
        path_for(log, record->path)->is_busy = true;
        break;
    case JOURNAL_AFTER:
        fold_after(log, record);
        break;
    case JOURNAL_REUSED:
        (void)add_file(log, &record->state);
        break;
    case JOURNAL_SHARED:
        fold_shared(path_for(log, record->path));
        break;
    case JOURNAL_LOST:
        fold_loss(log, record);
        break;
    case JOURNAL_HOLD:
    case JOURNAL_HOLD_NEW:
        fold_hold(log, record);
        break;
    case JOURNAL_HOLD_MASKED:
        path_for(log, record->path)->hides_secret = true;
        break;
    case JOURNAL_RELEASE:
        path_for(log, record->path)->hold = NULL;
        break;
    case JOURNAL_FULL:
        log->head.is_incomplete = true;
        break;
    case JOURNAL_END:
        log->head.is_ended = true;
        log->head.is_pruned = streq(record->text, JOURNAL_PRUNED);
        break;
    }
}

void log_read(struct log *log, FILE *from)
{
    SCOPED(parser_free) struct parser parser = {.from = from};
    for (struct journal_record record = {0}; next_record(&parser, &record);) {
        if (log->head.length + parser.length > JOURNAL_MAX_READ_BYTES) {
            parser.is_damaged = true;
            break;
        }
        log->head.length += parser.length;
        log_fold(log, &record);
    }
    log->head.is_incomplete |= parser.is_damaged || ferror(from);
}

void log_read_masks(struct log *log, FILE *from)
{
    SCOPED(parser_free) struct parser parser = {.from = from};
    for (struct journal_record record = {0}; next_record(&parser, &record);)
        note_mask(log_find_file(log, &record.state), &record);
}

static int by_path_of_item(const void *left, const void *right)
{
    return by_path(*(const void *const *)left, *(const void *const *)right);
}

void log_sort(struct log *log)
{
    if (log->paths.count > 1)
        qsort(log->paths.items, log->paths.count, sizeof(void *), by_path_of_item);
}

struct journal_entry log_entry(const struct log *log, const struct logged_path *path)
{
    static const struct logged_file none;
    const struct logged_file *before = path->before ? path->before : &none;
    const struct logged_file *after = path->after ? path->after : &none;
    const struct loss *loss =
        get(&(struct loss){.object = before->object}, &log->losses, by_object);
    return (struct journal_entry){
        .path = path->path,
        .before = before->first,
        .after = after->last,
        .object = before->object,
        .after_object = after->object,
        .last_modified = before->last.modified,
        .target = before->target,
        .why_lost = loss && before->object ? loss->why : NULL,
        .is_masked = before->is_masked || after->is_masked,
        .is_busy = path->is_busy,
        .is_shared = path->is_shared || after->is_shared,
    };
}

static void leave_to_pool(void *item)
{
    (void)item;
}

void log_free(struct log *log)
{
    tdestroy(log->by_path, leave_to_pool);
    tdestroy(log->by_inode, leave_to_pool);
    tdestroy(log->losses, leave_to_pool);
}
