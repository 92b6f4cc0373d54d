#include <errno.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/segments.h"
#include "programs/tools/protocol.h"

enum {
    HEAD_BYTES = PATH_MAX /* linkers put the table of segments right after the file's header */
};

static int read_head(int fd, struct program_head *head)
{
    char bytes[HEAD_BYTES + 1] = "";
    ssize_t length = read(fd, bytes, HEAD_BYTES);
    if (length < 0)
        return -1;
    if (starts_with(bytes, "#!")) {
        const char *name = bytes + strlen("#!") + strspn(bytes + strlen("#!"), " \t");
        memcpy(head->interpreter, name, strcspn(name, " \t\n"));
    }
    elf_segment named;
    if (!elf_find_segment(bytes, (size_t)length, PT_INTERP, &named))
        return 0;
    return pread(fd, head->loader, sizeof head->loader - 1, (off_t)named.p_offset) < 0 ? -1 : 0;
}

int tools_reader_main(void *unused, int channel)
{
    (void)unused;
    for (;;) {
        SCOPED_FD fd = -1;
        if (channel_receive_all(channel, &(char){0}, 1, &fd, 1) < 0)
            return errno != EPIPE;
        struct program_head head = {0};
        if (read_head(fd, &head) < 0)
            head.read_error = errno;
        if (channel_send(channel, &head, sizeof head) < 0)
            return 1;
    }
}
