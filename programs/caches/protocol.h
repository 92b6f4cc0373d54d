/* astbox-caches looks for a login among the requests that a package cache has recorded. It answers
 * with one record: the path of the first file that has one or cannot be read, or no text. */
#pragma once

#include "common/pool.h"

struct login_search {
    const char *cache;
    strings records;   /* shell patterns, relative to it */
    strings responses; /* the same, for files in which only a header can have a login */
    int64_t since_ns;  /* a file that last changed before this is known to be clean */
};

/* The helper's main, for a login_search. It needs CONFINE_INSPECT, and to read the cache. */
int login_search_main(void *data, int channel);
