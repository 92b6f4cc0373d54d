/* A request's path and query, as rules judge them and as a snapshot stores them. */
#include "programs/proxy/target.h"
#include "programs/snapshot/protocol/manifest.h"
#include "programs/snapshot/protocol/redact.h"
#include "tests/fuzz/fuzz.h"

static void judge(struct pool *pool, const char *raw)
{
    struct request_path path;
    struct request_path again;
    if (target_normalise(pool, raw, &path))
        return;
    require(!strstr(path.text, "/../") && !strstr(path.text, "//"));
    for (unsigned reading = 0; reading < READINGS; reading++)
        (void)target_matches("/v1/**/a*/**", &path.segments[reading], reading);
    /* What is sent on is what was judged. Escapes may have made it too long to judge again. */
    if (strlen(path.text) < MAX_PATH_BYTES)
        require(!target_normalise(pool, path.text, &again) && streq(again.text, path.text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *target = pool_format(&pool, "/%s", input_as_text(&pool, data, size));
    const char *query = strchrnul(target, '?');
    const char *path = pool_copy_n(&pool, target, (size_t)(query - target));
    judge(&pool, path);
    (void)target_drop_parameters(&pool, query, &(strings){(const char *[]){"key"}, 1});

    const char *url =
        url_of_request(&pool, true, (struct destination){"example.com", PORT_HTTPS}, path, query);
    require(is_printable(url) && streq(url_redact(&pool, url), url));
    return 0;
}
