/* A made-up credential in the sandbox's private home, where a thief looks first. It gives access to
 * nothing and is no file of the host's, so L5 is unaffected. inotify reports when the file is
 * opened, and the proxy when a request holds its key. */
#pragma once

#include "launcher/core/context.h"

#define DECOY_NAME ".aws/credentials"

/* Adds the file to the view, and gives the proxy its key. */
int decoy_plan(struct context *context, struct error *err);

/* Where the sandbox sees it, or NULL if the spec has no place for it. */
const char *decoy_path(const struct spec *spec);

/* Once the probe has reported. Returns an inotify descriptor, for decoy_count_opens. */
int decoy_watch(struct context *context, struct error *err);

/* Since the last call. It does not block. */
size_t decoy_count_opens(int inotify);
