#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "common/codec.h"
#include "common/fd.h"
#include "common/ini.h"
#include "common/secret_text.h"
#include "common/text.h"
#include "programs/toolchain/elf.h"
#include "programs/toolchain/protocol.h"

/* Where the path of their Python is long or has a space, pip and uv start it from the shell. */
static void list_interpreters(struct pool *pool, const char *script, strings *needs)
{
    static const char detour[] = "\n'''exec' ";
    const char *name = script + strspn(script, " \t");
    list_add(pool, *needs, pool_copy_n(pool, name, strcspn(name, " \t\r\n")));
    const char *second = strchrnul(name, '\n');
    if (!starts_with(second, detour))
        return;
    name = second + strlen(detour);
    list_add(pool, *needs,
             *name == '/' ? pool_copy_n(pool, name, strcspn(name, " ")) : ini_unquote(pool, name));
}

static strings read_program(struct pool *pool, int fd)
{
    strings needs = {0};
    char head[PATH_MAX + 1] = ""; /* linkers put the table of segments right after the header */
    ssize_t length = read(fd, head, sizeof head - 1);
    if (starts_with(head, "#!"))
        list_interpreters(pool, head + strlen("#!"), &needs);
    else if (length > 0)
        elf_list_needs(pool, fd, head, (size_t)length, &needs);
    return needs;
}

static strings read_lines(struct pool *pool, int fd)
{
    char *text = pool_alloc(pool, MAX_NEEDS_FILE_BYTES + 1);
    if (read(fd, text, MAX_NEEDS_FILE_BYTES) < 0)
        return (strings){0};
    return text_split(pool, text_after_mark(text), "\r\n");
}

static strings read_venv(struct pool *pool, int fd)
{
    strings needs = {0};
    strings lines = read_lines(pool, fd);
    assignments settings = ini_parse(pool, &lines, "=");
    list_each(setting, settings) {
        if (streq(setting->key, "home"))
            list_add(pool, needs, setting->value);
    }
    return needs;
}

static bool holds_secret(const char *line)
{
    struct secret_search search = {line, line, line + strlen(line), .is_settings = true};
    return secret_next(&search, &(struct secret){0});
}

static strings read_versions(struct pool *pool, int fd)
{
    strings kept = {0};
    strings lines = read_lines(pool, fd);
    bool is_in_tools = false;
    list_each(raw, lines) {
        const char *line = ini_trim(pool, *raw, strlen(*raw));
        if (line[0] == '[')
            is_in_tools = starts_with(line, "[tools]") || starts_with(line, "[tools.");
        if (is_in_tools && line[0] != '#' && !holds_secret(line))
            list_add(pool, kept, line);
    }
    return kept;
}

int needs_reader_main(void *unused, int channel)
{
    static strings (*const readers[])(struct pool *, int) = {
        [NEEDS_OF_PROGRAM] = read_program,
        [NEEDS_OF_VENV] = read_venv,
        [NEEDS_VERSIONS] = read_versions,
    };
    (void)unused;
    for (;;) {
        SCOPED(pool_free) struct pool pool = {0};
        SCOPED_CODEC request = {.pool = &pool};
        SCOPED_FD fd = -1;
        if (codec_receive(&request, channel, sizeof(uint64_t), &fd) < 0 || fd < 0)
            return errno != EPIPE;
        strings needs = readers[codec_u64(&request, 0, COUNT(readers) - 1)](&pool, fd);
        SCOPED_CODEC answer = {0};
        codec_strings(&answer, &needs);
        if (codec_send(&answer, channel, -1) < 0)
            return 1;
    }
}
