/* The links in a directory that a protected link leads to have the same power as that link. */
#pragma once

#include "common/pool.h"

enum {
    MAX_FOLLOWED_LINKS = 4096
};

/* Adds those beneath DIR to FOUND, until that has more than MAX_FOLLOWED_LINKS. */
void protected_links_add(struct pool *pool, const char *dir, strings *found);
