#include "programs/snapshot/protocol/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "programs/snapshot/protocol/known.h"

enum {
    FIXED_FIELDS = 8
};

bool is_sha256(const char *text)
{
    return strlen(text) == SHA256_DIGITS && strspn(text, "0123456789abcdef") == SHA256_DIGITS;
}

bool is_printable(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

/* Keeps empty fields. Returns none if one is not printable. */
static strings split_fields(struct pool *pool, const char *line)
{
    strings fields = {0};
    for (char *rest = pool_copy_n(pool, line, strcspn(line, "\n")); rest;) {
        const char *field = strsep(&rest, "\t");
        if (!is_printable(field))
            return (strings){0};
        list_add(pool, fields, field);
    }
    return fields;
}

static bool read_number(const char *text, uint64_t most, uint64_t *number)
{
    *number = strtoull(text, NULL, 10);
    return *text && strspn(text, "0123456789") == strlen(text) && (*text != '0' || !text[1]) &&
           *number <= most;
}

bool entry_keeps_field(const char *name)
{
    static const char *const kept[] = {
        "content-disposition",
        "content-encoding",
        "content-language",
        "content-range",
        "content-type",
        "etag",
        "last-modified",
        "link",
        "location",
        "vary",
        /* Clients of container, Maven and model registries look for these. */
        "docker-content-digest",
        "x-checksum-*",
        "x-linked-etag",
        "x-linked-size",
        "x-repo-commit",
        NULL,
    };
    return strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == strlen(name) &&
           text_matches(name, kept);
}

const char *entry_field(const struct entry *entry, const char *name)
{
    list_each(field, entry->fields) {
        if (starts_with(*field, name) && (*field)[strlen(name)] == ':')
            return *field + strlen(name) + strlen(": ");
    }
    return NULL;
}

bool entry_origin(struct pool *pool, const struct entry *entry, struct destination *origin)
{
    struct url url;
    return url_split(entry->url, "", &url) && url.is_lower_case && !url_has_login(&url) &&
           *url.rest && url_destination(pool, &url, origin);
}

/* The answer to HEAD has no body to give its length. */
static bool is_valid_field(struct pool *pool, const struct entry *entry, const char *field)
{
    const char *name = pool_copy_n(pool, field, strcspn(field, ":"));
    uint64_t length = 0;
    if (!starts_with(field + strlen(name), ": "))
        return false;
    if (streq(name, "content-length"))
        return streq(entry->method, "HEAD") &&
               read_number(field + strlen(name) + strlen(": "), INT64_MAX, &length);
    return entry_keeps_field(name);
}

static bool is_valid(const struct entry *entry)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct destination origin;
    list_each(field, entry->fields) {
        if (!is_valid_field(&pool, entry, *field))
            return false;
    }
    bool is_bodiless = streq(entry->method, "HEAD") || entry->status == 204;
    return entry_origin(&pool, entry, &origin) && entry->status >= 200 && entry->status != 304 &&
           (streq(entry->method, "GET") || streq(entry->method, "HEAD")) &&
           (entry->size > 0 ? is_sha256(entry->sha256) && !is_bodiless : !*entry->sha256) &&
           (entry->size > BLOCK_BYTES ? is_sha256(entry->blocks) : !*entry->blocks);
}

bool entry_parse(struct pool *pool, const char *line, struct entry *entry)
{
    strings fields =
        strcspn(line, "\n") < MAX_ENTRY_BYTES ? split_fields(pool, line) : (strings){0};
    uint64_t status = 0;
    uint64_t size = 0;
    if (fields.count < FIXED_FIELDS || !read_number(fields.items[4], 499, &status) ||
        !read_number(fields.items[5], MAX_BODY_BYTES, &size))
        return false;
    *entry = (struct entry){
        .url = fields.items[0],
        .method = fields.items[1],
        .accept = fields.items[2],
        .range = fields.items[3],
        .status = (unsigned)status,
        .size = size,
        .sha256 = fields.items[6],
        .blocks = fields.items[7],
        .fields = {fields.items + FIXED_FIELDS, fields.count - FIXED_FIELDS},
    };
    return is_valid(entry);
}

void entry_format(struct buf *out, const struct entry *entry)
{
    buf_format(out, "%s\t%s\t%s\t%s\t%u\t%" PRIu64 "\t%s\t%s", entry->url, entry->method,
               entry->accept, entry->range, entry->status, entry->size, entry->sha256,
               entry->blocks);
    list_each(field, entry->fields)
        buf_format(out, "\t%s", *field);
    buf_add_char(out, '\n');
}

void package_settings_format(struct buf *out, const struct package_settings *settings)
{
    list_each(variable, settings->variables)
        buf_format(out, "variable\t%s\n", *variable);
    list_each(line, settings->lines)
        buf_format(out, "file\t%s\n", *line);
}

bool package_settings_parse(struct pool *pool, const char *line, struct package_settings *settings)
{
    strings fields = split_fields(pool, line);
    if (fields.count == 2 && streq(fields.items[0], "variable") &&
        is_known_variable(fields.items[1]))
        list_add(pool, settings->variables, fields.items[1]);
    else if (fields.count == 3 && streq(fields.items[0], "file") &&
             is_known_line(fields.items[1], fields.items[2]))
        list_add(pool, settings->lines,
                 pool_format(pool, "%s\t%s", fields.items[1], fields.items[2]));
    else
        return false;
    return true;
}

void manifest_format_head(struct buf *out, const struct manifest *manifest)
{
    list_each(host, manifest->hosts)
        buf_format(out, "host\t%s:%u\n", host->host, host->port);
    package_settings_format(out, &manifest->settings);
    buf_format(out, "responses\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%s\n\n", manifest->responses,
               manifest->bytes, manifest->list_size, manifest->list_sha256.text);
}

static bool read_digest(const char *text, struct sha256_text *digest)
{
    if (is_sha256(text))
        memcpy(digest->text, text, sizeof digest->text);
    return is_sha256(text);
}

static bool read_head_line(struct pool *pool, const char *line, struct manifest *manifest)
{
    strings fields = split_fields(pool, line);
    struct destination host;
    if (fields.count == 5 && streq(fields.items[0], "responses"))
        return read_number(fields.items[1], MAX_RESPONSES, &manifest->responses) &&
               read_number(fields.items[2], INT64_MAX, &manifest->bytes) &&
               read_number(fields.items[3], MAX_LIST_BYTES, &manifest->list_size) &&
               read_digest(fields.items[4], &manifest->list_sha256);
    if (fields.count != 2 || !streq(fields.items[0], "host"))
        return package_settings_parse(pool, line, &manifest->settings);
    if (!destination_parse(pool, fields.items[1], &host) || host.port == 0 ||
        host_is_wildcard(host.host) || manifest->hosts.count == MAX_SNAPSHOT_HOSTS)
        return false;
    list_add(pool, manifest->hosts, host);
    return true;
}

int manifest_read(struct pool *pool, int fd, struct manifest *manifest, struct error *err)
{
    static const char opening[] = MANIFEST_FORMAT MANIFEST_VERSION;
    char *text = pool_alloc(pool, MAX_MANIFEST_HEAD_BYTES + 1);
    if (pread(fd, text, MAX_MANIFEST_HEAD_BYTES, 0) < 0)
        return fail_errno(err, "cannot read its manifest");
    if (starts_with(text, MANIFEST_FORMAT) && !starts_with(text, opening))
        return fail(err, "its manifest is not of version 1, the only one that this astbox reads");
    char *end = strstr(text, "\n\n");
    if (!starts_with(text, opening) || !end)
        return fail(err, "its manifest is damaged");
    end[strlen("\n\n")] = '\0';

    *manifest = (struct manifest){.head = strchr(text, '\n') + 1, .list_offset = strlen(text)};
    strings lines = text_split(pool, text, "\n");
    bool is_well_formed = read_digest(lines.items[0] + strlen(opening), &manifest->digest);
    for (size_t i = 1; is_well_formed && i < lines.count; i++)
        is_well_formed = read_head_line(pool, lines.items[i], manifest);
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0)
        return fail_errno(err, "cannot read its manifest");
    if (!is_well_formed || !manifest->list_sha256.text[0] ||
        (uint64_t)size != manifest->list_offset + manifest->list_size)
        return fail(err, "its manifest is damaged");
    return 0;
}

int read_exactly_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0)
            return -1;
        done += (size_t)got;
    }
    return 0;
}

int manifest_read_list(int fd, const struct manifest *manifest, struct buf *list, struct error *err)
{
    char *room = buf_reserve(list, manifest->list_size);
    if (read_exactly_at(fd, room, manifest->list_size, manifest->list_offset) < 0)
        return fail_errno(err, "cannot read its manifest");
    buf_resize(list, list->length + manifest->list_size);
    return 0;
}

int manifest_parse_list(struct pool *pool, const struct buf *list, entry_list *entries,
                        struct error *err)
{
    for (const char *line = buf_text(list); line < buf_text(list) + list->length;) {
        struct entry entry;
        const char *end = strchr(line, '\n');
        if (!end || entries->count == MAX_RESPONSES || !entry_parse(pool, line, &entry))
            return fail(err, "its manifest is damaged at response %zu", entries->count + 1);
        list_add(pool, *entries, entry);
        line = end + 1;
    }
    return 0;
}

struct amount describe_amount(uint64_t responses, uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    struct amount amount;
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT(units); unit++)
        size /= 1024;
    (void)snprintf(amount.text, sizeof amount.text, "%" PRIu64 " response%s, %.*f %s", responses,
                   responses == 1 ? "" : "s", unit > 0, size, units[unit]);
    return amount;
}
