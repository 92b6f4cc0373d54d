#include "programs/scan/classify.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/secret.h"
#include "common/text.h"

enum {
    FIRST_READ_BYTES = 8 * 1024, /* in which a NUL marks a binary file, as it does for git */
    WINDOW_BYTES = 128 * 1024,
    LEAST_BARE_KEY = 16,
};

bool name_is_secret(const char *name)
{
    return text_matches(name, policy_secret_files);
}

bool name_needs_content(const char *name)
{
    return !name_is_secret(name) &&
           (text_matches(name, policy_key_files) || text_matches(name, policy_login_files));
}

static bool has_login_line(const char *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings lines = text_split(&pool, text, "\r\n");
    size_t length = 0;
    list_each(line, lines) {
        if (text_matches(*line, policy_login_lines) || secret_find_login(*line, &length))
            return true;
    }
    return false;
}

/* A file that is one long word, as Rails and WireGuard store their keys. */
static bool is_bare_key(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("+/=_-", text[length])))
        length++;
    return length >= LEAST_BARE_KEY && text[length + strspn(text + length, "\r\n")] == '\0';
}

/* A file with the name of a key or a login file needs less evidence. TEXT is its start. */
static enum secret_kind classify_by_name(const char *text, const char *name)
{
    if (text_matches(name, policy_key_files) && (strstr(text, "PRIVATE KEY") || is_bare_key(text)))
        return SECRET_PRIVATE_KEY;
    return text_matches(name, policy_login_files) && has_login_line(text) ? SECRET_LOGIN
                                                                          : SECRET_NONE;
}

static enum secret_kind find_all(struct secret_search *search, secret_visitor *visit, void *context)
{
    enum secret_kind first = SECRET_NONE;
    for (struct secret secret; (visit || !first) && secret_next(search, &secret);) {
        first = first ? first : secret.kind;
        if (visit)
            visit(context, &secret);
    }
    return first;
}

enum secret_kind classify_text(const char *text, size_t length, const char *name,
                               secret_visitor *visit, void *context)
{
    struct secret_search search = {text, text, text + length,
                                   text_matches(name, policy_settings_files)};
    enum secret_kind kind = find_all(&search, visit, context);
    return kind ? kind : classify_by_name(text, name);
}

struct reader {
    int fd;
    off_t offset;
    off_t size;   /* when it was opened, so that one which grows is not read for ever */
    bool is_wide; /* UTF-16, as PowerShell writes. A secret is ASCII, so the NULs are dropped. */
    bool has_ended;
    size_t length;
    char bytes[WINDOW_BYTES + 1];
};

/* A workload can make a sparse file of any size at no cost. */
static void skip_hole(struct reader *reader)
{
    off_t data = lseek(reader->fd, reader->offset, SEEK_DATA);
    if (data >= 0 || errno == ENXIO)
        reader->offset = data >= 0 ? data : reader->size;
}

static int fill(struct reader *reader, size_t limit)
{
    while (reader->length < limit && !reader->has_ended) {
        char *room = reader->bytes + reader->length;
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(reader->fd, room, limit - reader->length, reader->offset));
        if (got < 0)
            return -1;
        if (reader->offset == 0 && got >= 2)
            reader->is_wide = memcmp(room, "\xff\xfe", 2) == 0 || memcmp(room, "\xfe\xff", 2) == 0;
        reader->offset += got;
        if (got > 1 && !room[got - 1] && !room[got - 2])
            skip_hole(reader);
        reader->has_ended = got == 0 || reader->offset >= reader->size;
        reader->length += reader->is_wide ? 0 : (size_t)got;
        for (ssize_t i = 0; reader->is_wide && i < got; i++) {
            if (room[i])
                reader->bytes[reader->length++] = room[i];
        }
    }
    reader->bytes[reader->length] = '\0';
    return 0;
}

int classify_content(int fd, off_t from, off_t size, const char *name, secret_visitor *visit,
                     void *context)
{
    static _Thread_local struct reader *reader;
    if (!reader && !(reader = malloc(sizeof *reader)))
        out_of_memory();
    memset(reader, 0, offsetof(struct reader, bytes));
    reader->fd = fd;
    reader->offset = from;
    reader->size = size;
    if (fill(reader, FIRST_READ_BYTES) < 0)
        return -1;
    if (memchr(reader->bytes, '\0', reader->length))
        return SECRET_NONE;
    if (fill(reader, WINDOW_BYTES) < 0)
        return -1;

    enum secret_kind by_name = classify_by_name(reader->bytes, name);
    enum secret_kind kind = SECRET_NONE;
    struct secret_search search = {reader->bytes, reader->bytes, NULL,
                                   text_matches(name, policy_settings_files)};
    for (;;) {
        search.end =
            reader->bytes + reader->length - (reader->has_ended ? 0 : SECRET_CONTEXT_BYTES);
        enum secret_kind found = find_all(&search, visit, context);
        kind = kind ? kind : found;
        if (reader->has_ended || (kind && !visit))
            return (int)(kind ? kind : by_name);
        reader->length = (size_t)2 * SECRET_CONTEXT_BYTES;
        memmove(reader->bytes, search.end - SECRET_CONTEXT_BYTES, reader->length);
        search.next = reader->bytes + SECRET_CONTEXT_BYTES;
        if (fill(reader, WINDOW_BYTES) < 0)
            return -1;
    }
}

static bool has_certificate(const char *directory)
{
    SCOPED_DIR dir = opendir(directory);
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        if (text_matches(entry->d_name, policy_certificate_files))
            return true;
    }
    return false;
}

/* An archive keeps a file's time, in whole seconds. A copy made with cp -a has the fraction too. */
static bool was_unpacked(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_MTIME, &status) == 0 &&
           (status.stx_mask & STATX_BTIME) && status.stx_mtime.tv_sec < status.stx_btime.tv_sec &&
           status.stx_mtime.tv_nsec == 0;
}

bool is_test_fixture(const struct scan_root *root, const char *path, enum secret_kind kind,
                     bool is_in_repository)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *directory = path_parent(&pool, path);
    strings names = {0};
    if (path_within(directory, root->path))
        names = text_split(&pool, path_beneath(directory, root->path), "/");
    bool is_in_tests = false;
    list_each(name, names)
        is_in_tests |= text_matches(*name, policy_test_directories);
    const char *name = path_name(path);
    if (!is_in_tests || (kind == SECRET_NAME && !text_matches(name, policy_test_key_stores)))
        return false;
    return (!is_in_repository && was_unpacked(path)) ||
           (kind == SECRET_PRIVATE_KEY && text_matches(name, policy_key_files) &&
            has_certificate(directory));
}
