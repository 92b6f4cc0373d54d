/* One of the user's files for an agent, as text and as settings. */
#include "programs/agent/jsonc.h"
#include "programs/agent/scrub.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct format *const formats[] = {&format_jsonc, &format_toml};
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf copy = {0};
    const char *text = pool_copy_n(&pool, (const char *)data, size);
    scrub_text(&copy, text);
    array_each(format, formats) {
        json_auto_t *settings = (*format)->read(&pool, text, &(size_t){0});
        SCOPED(buf_free) struct buf written = {0};
        scrub_settings(settings);
        if (settings)
            (*format)->write(&written, settings);
    }
    return 0;
}
