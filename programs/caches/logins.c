#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/codec.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/secret_text.h"
#include "common/text.h"
#include "programs/caches/protocol.h"

enum {
    MAX_URL_BYTES = 1024, /* so much of one is looked at */
    WINDOW_BYTES = 256 * 1024,
};

struct walker {
    struct pool *pool;
    int64_t since_ns;
    strings components; /* of one pattern */
    bool reads_urls;
    char *window;
};

/* REST follows "://". A signed URL, to which a registry redirects, has long since expired. */
static bool url_has_login(const char *rest, size_t available)
{
    char url[MAX_URL_BYTES + 1] = "https://";
    size_t length = strlen(url);
    for (size_t i = 0; i < available && length < MAX_URL_BYTES; i++) {
        if (!isgraph((unsigned char)rest[i]) || strchr("\"'<>", rest[i]))
            break;
        url[length++] = rest[i];
    }
    if (strstr(url, "Signature=") || strstr(url, "&sig="))
        length = strcspn(url, "?");
    url[length] = '\0';
    struct secret_search search = {url, url, url + length, .is_settings = false};
    for (struct secret found; secret_next(&search, &found);) {
        if (found.kind == SECRET_LOGIN || found.kind == SECRET_TOKEN)
            return true;
    }
    return false;
}

/* pnpm names a file after a URL, as https+++USER+PASSWORD@HOST+PATH. */
static bool name_has_login(struct pool *pool, const char *name)
{
    const char *scheme_end = strstr(name, "+++");
    char *rest = pool_copy(pool, scheme_end ? scheme_end + strlen("+++") : "");
    char *user_end = rest + strcspn(rest, "+@.");
    if (*user_end == '+')
        *user_end = ':';
    for (char *plus = strchr(rest, '+'); plus; plus = strchr(plus, '+'))
        *plus = '/';
    return *user_end != '.' && url_has_login(rest, strlen(rest));
}

/* If a response has `Vary: Authorization`, npm and uv keep that header of the request with it. REST
 * follows the header's name. Prose about the header has a colon and a space there. */
static bool header_has_login(const char *rest, size_t available)
{
    static const char *const starts[] = {"Basic ", "Bearer ", "\":\"Basic ", "\":\"Bearer "};
    array_each(start, starts) {
        if (available > strlen(*start) && strncasecmp(rest, *start, strlen(*start)) == 0)
            return true;
    }
    return false;
}

static bool has_login_after(const char *text, size_t length, const char *mark,
                            bool (*has_login)(const char *rest, size_t available))
{
    const char *end = text + length;
    while ((text = memmem(text, (size_t)(end - text), mark, strlen(mark)))) {
        text += strlen(mark);
        if (has_login(text, (size_t)(end - text)))
            return true;
    }
    return false;
}

/* Some are databases, so it goes by the URLs and headers in them, and not by lines. */
static bool file_has_login(const struct walker *walker, int fd)
{
    for (off_t offset = 0;; offset += WINDOW_BYTES - MAX_URL_BYTES) {
        ssize_t length = pread(fd, walker->window, WINDOW_BYTES, offset);
        if (length < 0 ||
            has_login_after(walker->window, (size_t)length, "authorization", header_has_login) ||
            (walker->reads_urls &&
             has_login_after(walker->window, (size_t)length, "://", url_has_login)))
            return true;
        if (length < WINDOW_BYTES)
            return false;
    }
}

/* What is gone, or is closed to us, is so to the sandbox too. */
static bool is_out_of_reach(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES;
}

static bool is_suspect(const struct walker *walker, int dir, const char *name)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return !is_out_of_reach();
    if (!S_ISREG(status.st_mode) || timespec_ns(status.st_ctim) < walker->since_ns)
        return false;
    SCOPED_FD fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? !is_out_of_reach() : file_has_login(walker, fd);
}

/* Returns the first suspect beneath NAME in PARENT, starting with NAME; or NULL. */
static const char *search_dir(const struct walker *walker, int parent, const char *name,
                              size_t depth)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_DIR dir =
        dir_from_fd(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!dir)
        return is_out_of_reach() ? NULL : pool_copy(walker->pool, name);
    for (const struct dirent *entry = NULL; (entry = dir_next(dir));) {
        const char *found = entry->d_name;
        if (fnmatch(walker->components.items[depth], found, 0) != 0)
            continue;
        if (depth + 1 < walker->components.count)
            found = search_dir(walker, dirfd(dir), found, depth + 1);
        else if (!name_has_login(&pool, found) && !is_suspect(walker, dirfd(dir), found))
            found = NULL;
        if (found)
            return path_join(walker->pool, name, found);
    }
    return errno == 0 ? NULL : pool_copy(walker->pool, name);
}

static const char *search_files(struct walker *walker, const char *cache, const strings *patterns)
{
    const char *found = NULL;
    for (size_t i = 0; !found && i < patterns->count; i++) {
        walker->components = text_split(walker->pool, patterns->items[i], "/");
        found = search_dir(walker, AT_FDCWD, cache, 0);
    }
    return found;
}

int login_search_main(void *data, int channel)
{
    const struct login_search *search = data;
    SCOPED(pool_free) struct pool pool = {0};
    struct walker walker = {&pool, search->since_ns, .window = pool_alloc(&pool, WINDOW_BYTES)};
    const char *found = search_files(&walker, search->cache, &search->responses);
    walker.reads_urls = true;
    if (!found)
        found = search_files(&walker, search->cache, &search->records);
    /* The name itself may be the login. */
    if (found && strstr(path_name(found), "+++"))
        found = path_parent(&pool, found);
    SCOPED_CODEC answer = {0};
    codec_text(&answer, &found);
    return codec_send(&answer, channel, -1) < 0;
}
