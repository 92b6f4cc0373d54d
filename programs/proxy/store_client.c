/* The proxy's side of its channel to astbox-snapshot. Calls block: that process does nothing else,
 * and a slow disk should slow the download rather than fill the memory. */
#include <unistd.h>

#include "common/channel.h"
#include "common/encoding.h"
#include "common/fd.h"
#include "programs/proxy/snapshot.h"
#include "programs/snapshot/protocol/sha256.h"

static _Noreturn void exit_without_store(void)
{
    if (errno == EPIPE || errno == ECONNRESET)
        say(STORE_HAS_STOPPED);
    else
        say("the proxy cannot talk to astbox-snapshot: %s", strerror(errno));
    _exit(EXIT_REFUSED);
}

int store_client_open(struct store_client *store, int server, enum snapshot_mode mode,
                      struct error *err)
{
    struct store_hello hello;
    store->server = server;
    if (channel_receive_fds(server, &hello, sizeof hello, &store->manifest_file, 1) < 0)
        exit_without_store();
    if (hello.failed)
        return fail(err, "%s", hello.error.text);
    return mode == SNAPSHOT_REPLAYED
               ? manifest_read(&store->pool, store->manifest_file, &store->manifest, err)
               : 0;
}

void store_client_send(struct store_client *store, enum store_request_kind kind, uint32_t id,
                       const char *bytes, size_t length)
{
    const struct store_request request = {kind, id, .length = (uint32_t)length};
    if (channel_send(store->server, &request, sizeof request) < 0 ||
        (length > 0 && channel_send(store->server, bytes, length) < 0))
        exit_without_store();
}

void store_client_note(struct store_client *store, enum job_message_kind kind, const char *format,
                       ...)
{
    SCOPED(buf_free) struct buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    store_client_send(store, STORE_NOTE, kind, text.data, strnlen(text.data, MAX_NOTE_BYTES));
}

/* It is checked in this process's own memory, where nothing can change it afterwards. */
static void read_list(struct store_client *store)
{
    struct error ignored;
    const struct buf *list = &store->list;
    store->list_is_read = true;
    store->list_is_damaged =
        manifest_read_list(store->manifest_file, &store->manifest, &store->list, &ignored) < 0 ||
        !streq(sha256_text_of(buf_text(list), list->length).text, store->manifest.list_sha256.text);
    if (store->list_is_damaged)
        return;
    for (const char *line = list->data, *end = NULL; (end = strchr(line, '\n')); line = end + 1)
        list_add(&store->pool, store->entries, (struct indexed_entry){.line = line});
}

static int compare_url(const struct indexed_entry *indexed, const char *url)
{
    size_t length = strlen(url);
    int order = strncmp(indexed->line, url, length);
    return order ? order : indexed->line[length] != '\t';
}

size_t store_client_find(struct store_client *store, const char *url, struct indexed_entry **first)
{
    if (!store->list_is_read)
        read_list(store);
    struct indexed_entry *entries = store->entries.items;
    size_t low = 0;
    for (size_t high = store->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_url(&entries[middle], url) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    size_t end = low;
    while (end < store->entries.count && compare_url(&entries[end], url) == 0)
        end++;
    *first = end > low ? &entries[low] : NULL;
    return end - low;
}

static int open_object(struct store_client *store, const char *sha256)
{
    int fd = -1;
    struct store_request request = {.kind = STORE_OPEN};
    memcpy(request.object.text, sha256, SHA256_DIGITS);
    if (channel_send(store->server, &request, sizeof request) < 0 ||
        channel_receive_fds(store->server, &(char){0}, 1, &fd, 1) < 0)
        exit_without_store();
    return fd;
}

static const uint8_t *read_digests(struct store_client *store, const struct entry *entry)
{
    SCOPED(buf_free) struct buf digests = {0};
    size_t size = count_blocks(entry->size) * SHA256_BYTES;
    char *room = buf_reserve(&digests, size);
    if (*entry->blocks) {
        SCOPED_FD file = open_object(store, entry->blocks);
        if (read_exactly_at(file, room, size, 0) < 0 ||
            !streq(sha256_text_of(room, size).text, entry->blocks))
            return NULL;
    } else {
        for (size_t i = 0; i < SHA256_BYTES; i++)
            room[i] = (char)decode_hex(entry->sha256 + 2 * i, 2);
    }
    return memcpy(pool_alloc(&store->pool, size), room, size);
}

int store_client_open_body(struct store_client *store, struct indexed_entry *indexed,
                           const struct entry *entry)
{
    if (!indexed->digests)
        indexed->digests = read_digests(store, entry);
    return indexed->digests ? open_object(store, entry->sha256) : -1;
}
