#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/tree.h"
#include "tests/fuzz/fuzz.h"

void require_failed(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

struct input input_next_bytes(struct input *rest, size_t most)
{
    struct input taken = {rest->data, most < rest->size ? most : rest->size};
    *rest = (struct input){rest->data + taken.size, rest->size - taken.size};
    return taken;
}

struct input input_next_part(struct input *rest)
{
    static const char divider[] = "\n--\n";
    const uint8_t *end = memmem(rest->data, rest->size, divider, strlen(divider));
    struct input part = input_next_bytes(rest, end ? (size_t)(end - rest->data) : rest->size);
    (void)input_next_bytes(rest, strlen(divider));
    return part;
}

uint8_t input_next_byte(struct input *rest)
{
    struct input byte = input_next_bytes(rest, 1);
    return byte.size > 0 ? *byte.data : 0;
}

void input_next_message(struct input *rest, void *message, size_t size)
{
    struct input taken = input_next_bytes(rest, size);
    memcpy(memset(message, 0, size), taken.data, taken.size);
}

char *input_as_text(struct pool *pool, const uint8_t *data, size_t size)
{
    return pool_copy_n(pool, (const char *)data, size);
}

int input_as_file(const void *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    require(fd >= 0 && fd_write_all(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

const char *path_of_fd(struct pool *pool, int fd)
{
    return pool_format(pool, "/proc/self/fd/%d", fd);
}

/* An exit handler can reach nothing but a global. */
static char scratch_path[4096];
static int scratch = -1;

static void remove_scratch(void)
{
    tree_empty(scratch);
    (void)rmdir(scratch_path);
}

int scratch_dir(void)
{
    if (scratch < 0) {
        const char *top = getenv("TMPDIR");
        (void)snprintf(scratch_path, sizeof scratch_path, "%s/astbox-fuzz-XXXXXX",
                       top ? top : "/tmp");
        require(mkdtemp(scratch_path));
        scratch = open(scratch_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        require(scratch >= 0 && atexit(remove_scratch) == 0);
    }
    tree_empty(scratch);
    return scratch;
}

bool is_same(const struct buf *left, const struct buf *right)
{
    return left->length == right->length &&
           memcmp(buf_text(left), buf_text(right), left->length) == 0;
}

bool is_inert(const struct buf *text)
{
    const uint8_t *bytes = (const uint8_t *)buf_text(text);
    for (size_t i = 0; i < text->length; i++) {
        bool is_c1_control = bytes[i] == 0xc2 && bytes[i + 1] < 0xa0;
        if ((bytes[i] < ' ' && bytes[i] != '\n') || is_c1_control)
            return false;
    }
    return true;
}
