/* Finds the protected paths in a tree. */
#pragma once

#include "programs/paths/protocol.h"

struct path_search {
    const struct paths_request *request;
    int channel;
    /* The watcher's. The first is called before a directory is listed. The second says whether a
     * protected path, in the open DIR, is to be reported. */
    void (*enter)(void *data, int dir, const char *path);
    bool (*is_wanted)(void *data, int dir, const char *path);
    void *data;
};

/* Reports what is beneath TOP, or beneath each of the request's tops if that is NULL. */
void paths_search(const struct path_search *search, const char *top);

/* Fills in RECORD's path and time, and sends it. Exits if the supervisor has gone. */
void paths_send(int channel, struct path_record record, const char *path);
