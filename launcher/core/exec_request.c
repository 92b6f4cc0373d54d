/* Each item is a letter for its kind, its text, and a NUL. */
#include "launcher/core/exec_request.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"

enum item_kind {
    ITEM_DIR = 'f',
    ITEM_SHELL = 's',
    ITEM_VARIABLE = 'v',
    ITEM_WORD = 'w',
};

static void add_item(struct buf *bytes, enum item_kind kind, const char *text)
{
    buf_add_char(bytes, (char)kind);
    buf_add_n(bytes, text, strlen(text) + 1);
}

int exec_request_write(const struct exec_request *request, struct error *err)
{
    SCOPED(buf_free) struct buf bytes = {0};
    if (request->dir)
        add_item(&bytes, ITEM_DIR, request->dir);
    if (request->is_shell)
        add_item(&bytes, ITEM_SHELL, "");
    list_each(variable, request->variables)
        add_item(&bytes, ITEM_VARIABLE, *variable);
    list_each(word, request->words)
        add_item(&bytes, ITEM_WORD, *word);
    SCOPED_FD file = memfd_create("command", MFD_CLOEXEC);
    if (file < 0 || fd_write_all(file, bytes.data, bytes.length) < 0)
        return fail_errno(err, "cannot store the command in a memfd");
    return fd_take(&file);
}

int exec_request_read(struct pool *pool, int file, struct exec_request *request, struct error *err)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return fail_errno(err, "cannot read the command");
    if (status.st_size > MAX_EXEC_REQUEST_BYTES)
        return fail_input(err, "the command and its variables take more than %d MiB",
                          MAX_EXEC_REQUEST_BYTES >> 20);
    char *bytes = pool_alloc(pool, (size_t)status.st_size + 1);
    if (pread(file, bytes, (size_t)status.st_size, 0) != status.st_size)
        return fail_errno(err, "cannot read the command");

    *request = (struct exec_request){0};
    for (const char *item = bytes; item < bytes + status.st_size; item += strlen(item) + 1) {
        if (*item == ITEM_DIR)
            request->dir = item + 1;
        else if (*item == ITEM_SHELL)
            request->is_shell = true;
        else if (*item == ITEM_VARIABLE && strchr(item, '='))
            list_add(pool, request->variables, item + 1);
        else if (*item == ITEM_WORD)
            list_add(pool, request->words, item + 1);
        else
            return fail_input(err, "the exec request is malformed");
    }
    return request->words.count > 0 ? 0 : fail_input(err, "the command is empty");
}
