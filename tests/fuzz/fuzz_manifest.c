/* A snapshot's manifest, and what a replay would answer from it. After a NUL, the input gives a
 * request's Accept, Range, If-None-Match and If-Modified-Since, a line each. */
#include "programs/proxy/negotiate.h"
#include "programs/snapshot/protocol/manifest.h"
#include "tests/fuzz/fuzz.h"

static void try_entry(struct pool *pool, const char *line, const struct request_headers *request)
{
    SCOPED(buf_free) struct buf again = {0};
    struct entry entry;
    if (!entry_parse(pool, line, &entry))
        return;
    entry_format(&again, &entry);
    require(again.length == strlen(line) + 1 && starts_with(again.data, line));
    (void)negotiate_fit(&entry, request);
    struct answer answer = negotiate_answer(&entry, request);
    require(answer.first <= answer.end && answer.end <= entry.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    char *text = input_as_text(&pool, data, size);
    char *headers = strlen(text) < size ? text + strlen(text) + 1 : NULL;
    struct request_headers request = {.method = "GET"};
    request.accept = strsep(&headers, "\n");
    request.range = strsep(&headers, "\n");
    request.if_none_match = strsep(&headers, "\n");
    request.if_modified_since = strsep(&headers, "\n");

    SCOPED_FD file = input_as_file(text, strlen(text));
    SCOPED(buf_free) struct buf list = {0};
    struct manifest manifest;
    struct error err;
    if (manifest_read(&pool, file, &manifest, &err) == 0) {
        require(manifest_read_list(file, &manifest, &list, &err) == 0);
        (void)manifest_parse_list(&pool, &list, &(entry_list){0}, &err);
    }
    while (text)
        try_entry(&pool, strsep(&text, "\n"), &request);
    return 0;
}
