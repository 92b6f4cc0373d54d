/* A file's content, as the search for secrets reads it. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "programs/scan/classify.h"
#include "tests/fuzz/fuzz.h"

enum {
    FIRST_WINDOW_BYTES = 128 * 1024 - SECRET_CONTEXT_BYTES
};

static void require_within(void *context, const struct secret *secret)
{
    const struct buf *text = context;
    require(secret->length > 0 && secret->start >= text->data &&
            secret->start + secret->length <= text->data + text->length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"notes", "settings.json", "server.key", ".npmrc"};
    SCOPED(pool_free) struct pool pool = {0};
    struct buf text = {pool_copy_n(&pool, (const char *)data, size), size, size + 1};
    array_each(name, names)
        (void)classify_text(text.data, size, *name, require_within, &text);

    /* The verdict is the same where the text straddles the end of a window. */
    if (size > SECRET_CONTEXT_BYTES)
        return 0;
    size_t padding = FIRST_WINDOW_BYTES - size / 2;
    char *padded = memset(pool_alloc(&pool, padding + size + FIRST_WINDOW_BYTES + 1), '\n',
                          padding + size + FIRST_WINDOW_BYTES);
    memcpy(padded + padding, data, size);
    size_t length = padding + size + FIRST_WINDOW_BYTES;
    SCOPED_FD fd = memfd_create("text", MFD_CLOEXEC);
    require(fd >= 0 && fd_write_all(fd, padded, length) == 0);
    require(classify_content(fd, 0, (off_t)length, "notes", NULL, NULL) ==
            (int)classify_text(padded, length, "notes", NULL, NULL));
    return 0;
}
