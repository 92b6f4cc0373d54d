/* A .env file, as its mask is made from it. */
#include "common/text.h"
#include "programs/scan/dotenv.h"
#include "tests/fuzz/fuzz.h"

/* Each line is one assignment, which runs nothing in a shell, and whose quotes are closed. */
static void require_plain(const char *line)
{
    const char *value = strchr(line, '=');
    require(value && !strpbrk(value, "`();&|<>\\# \t\r@?"));
    const char *quote = strpbrk(line, "\"'");
    require(!quote || (quote == value + 1 && strpbrk(quote + 1, "\"'") == line + strlen(line) - 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf mask = {0};
    dotenv_redact(input_as_text(&pool, data, size), &(strings){0}, &mask);
    strings lines = text_split(&pool, buf_text(&mask), "\n");
    list_each(line, lines)
        require_plain(*line);
    return 0;
}
