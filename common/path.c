#include "common/path.h"

#include <ctype.h>

#include "common/text.h"

char *path_join(struct pool *pool, const char *base, const char *path)
{
    if (path[0] == '/')
        return pool_copy(pool, path);
    char *joined = pool_alloc(pool, strlen(base) + strlen(path) + 2);
    char *end = stpcpy(joined, base);
    if (!ends_with(base, "/"))
        *end++ = '/';
    stpcpy(end, path);
    return joined;
}

bool path_within(const char *path, const char *root)
{
    size_t length = streq(root, "/") ? 0 : strlen(root);
    return strncmp(path, root, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

bool path_within_any(const char *path, const strings *roots)
{
    list_each(root, *roots) {
        if (path_within(path, *root))
            return true;
    }
    return false;
}

const char *path_beneath(const char *path, const char *root)
{
    const char *rest = path + strlen(root);
    return rest + (*rest == '/');
}

char *path_parent(struct pool *pool, const char *path)
{
    size_t length = (size_t)(path_name(path) - path);
    return pool_copy_n(pool, path, length > 1 ? length - 1 : length);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_tidy(struct pool *pool, const char *path)
{
    SCOPED(buf_free) struct buf text = {0};
    strings segments = text_split(pool, path, "/");
    list_each(segment, segments) {
        if (!streq(*segment, "."))
            buf_format(&text, "%s%s", text.length || path[0] == '/' ? "/" : "", *segment);
    }
    return pool_copy(pool, text.length ? text.data : path[0] == '/' ? "/" : "");
}

/* These are all the characters that Unicode folds to ASCII. None is shorter than what it folds to.
 */
static const struct {
    const char *from, *to;
} folds[] = {
    {"\u00df", "ss"},  {"\u017f", "s"},  {"\u1e9e", "ss"}, {"\u212a", "k"},
    {"\ufb00", "ff"},  {"\ufb01", "fi"}, {"\ufb02", "fl"}, {"\ufb03", "ffi"},
    {"\ufb04", "ffl"}, {"\ufb05", "st"}, {"\ufb06", "st"},
};

char *path_fold(struct pool *pool, const char *path)
{
    char *folded = pool_alloc(pool, strlen(path) + 1);
    for (char *end = folded; *path;) {
        size_t i = (unsigned char)*path < 0x80 ? COUNT(folds) : 0;
        while (i < COUNT(folds) && !starts_with(path, folds[i].from))
            i++;
        if (i < COUNT(folds)) {
            end = stpcpy(end, folds[i].to);
            path += strlen(folds[i].from);
        } else {
            *end++ = (char)tolower((unsigned char)*path++);
        }
    }
    return folded;
}

bool path_is_plain(const char *path)
{
    return path[0] == '/' && !strstr(path, "//") && !strstr(path, "/./") && !strstr(path, "/../") &&
           !ends_with(path, "/.") && !ends_with(path, "/..") && (!path[1] || !ends_with(path, "/"));
}
