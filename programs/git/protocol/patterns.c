#include "programs/git/protocol/patterns.h"

#include "common/buf.h"

const char *git_pattern_for(struct pool *pool, const char *relative)
{
    SCOPED(buf_free) struct buf pattern = {0};
    buf_add_char(&pattern, '/');
    for (; *relative; relative++) {
        if (strchr("*?[\\ ", *relative))
            buf_add_char(&pattern, '\\');
        buf_add_n(&pattern, strchr("\r\n", *relative) ? "?" : relative, 1);
    }
    return pool_copy(pool, pattern.data);
}

const char *git_mask_attribute(struct pool *pool, const char *relative)
{
    SCOPED(buf_free) struct buf quoted = {0};
    for (const char *at = git_pattern_for(pool, relative); *at; at++)
        buf_format(&quoted, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
    return pool_format(pool, "\"%s\" filter=astbox-mask\n", buf_text(&quoted));
}
