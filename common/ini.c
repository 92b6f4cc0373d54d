#include "common/ini.h"

char *ini_trim(struct pool *pool, const char *text, size_t length)
{
    while (length > 0 && strchr(INI_BLANKS, text[length - 1]))
        length--;
    char *copy = pool_copy_n(pool, text, length);
    return copy + strspn(copy, INI_BLANKS);
}

const char *ini_unquote(struct pool *pool, const char *value)
{
    const char *end = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    return end ? pool_copy_n(pool, value + 1, (size_t)(end - value) - 1) : value;
}

assignments ini_parse(struct pool *pool, const strings *lines, const char *signs)
{
    assignments all = {0};
    const char *section = "";
    size_t indent = SIZE_MAX;
    list_each(raw, *lines) {
        const char *line = ini_trim(pool, *raw, strlen(*raw));
        const char *sign = strpbrk(line, signs);
        if (strchr("#;", *line))
            continue;
        if (strchr(signs, ':') && strspn(*raw, INI_BLANKS) > indent) {
            const char **value = &all.items[all.count - 1].value;
            *value = pool_format(pool, "%s%s%s", *value, **value ? " " : "", line);
        } else if (*line == '[') {
            section = ini_trim(pool, line + 1, strcspn(line + 1, "]"));
            indent = SIZE_MAX;
        } else if (sign) {
            indent = strspn(*raw, INI_BLANKS);
            list_add(pool, all,
                     (struct assignment){section, ini_trim(pool, line, (size_t)(sign - line)),
                                         ini_trim(pool, sign + 1, strlen(sign + 1))});
        }
    }
    return all;
}
