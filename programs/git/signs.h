/* What in a directory's listing calls for the sweep's attention. The chart goes by the same. */
#pragma once

#include <limits.h>
#include <strings.h>

#include "common/base.h"

enum git_sign {
    SIGN_NONE,
    SIGN_DOT_GIT,
    SIGN_HEAD,
    SIGN_OTHER, /* of a gitdir */
};

/* The names that can make a directory mean something to git. Some filesystems ignore case. */
static inline enum git_sign git_sign_of(const char *name)
{
    int first = name[0] | 0x20;
    if (first == '.' && strcasecmp(name, ".git") == 0)
        return SIGN_DOT_GIT;
    if (first == 'h' && strcasecmp(name, "HEAD") == 0)
        return SIGN_HEAD;
    if (first == 'c' && (strcasecmp(name, "config") == 0 || strcasecmp(name, "commondir") == 0))
        return SIGN_OTHER;
    return SIGN_NONE;
}

/* Whether PARENT/NAME leaves no room for the names of git's own files after it. */
static inline bool git_is_too_deep(const char *parent, const char *name)
{
    enum {
        ROOM_FOR_NAMES = 64
    };
    return strlen(parent) + 1 + strlen(name) + ROOM_FOR_NAMES >= PATH_MAX;
}

static inline bool git_may_hold_loose_objects(const char *parent, const char *name)
{
    return strlen(name) == 2 && ends_with(parent, ".git/objects");
}
