/* astbox-patch reads both sides of each change, has git make the patch, and escapes it. */
#pragma once

#include <sys/types.h>

#include "common/codec.h"

enum {
    PATCH_MAX_FILE_BYTES = 128 * 1024 * 1024,
    PATCH_MAX_OUTPUT_BYTES = 64 * 1024, /* in one reply */
};

struct patch_side {
    mode_t mode; /* 0 unless it is a file or a link */
    struct buf content;
};

struct patch_file {
    struct patch_side before;
    struct patch_side after;
    bool needs_review; /* if it is new, its content is shown even where it looks like a rename */
};

/* The changes, which are numbered from 0. */
struct patch_source {
    size_t count;
    /* What to call a change in the patch, or NULL if it does not belong there. */
    const char *(*name)(const void *data, size_t index);
    /* Runs in the helper. Returns NULL, or why the change is left out. */
    const char *(*read)(const void *data, size_t index, struct patch_file *file);
    const void *data;
};

struct patch_request {
    struct patch_source source;
    const char *git;
    const char *repository; /* an empty directory */
    bool on_terminal;
};

/* The last reply is PATCH_END or PATCH_FAILURE. */
enum patch_reply_kind {
    PATCH_FAILURE,  /* `text` says why */
    PATCH_OUTPUT,   /* `text` is the next part of the patch */
    PATCH_LEFT_OUT, /* `text` says which file is not in the patch, and why */
    PATCH_END,
};

struct patch_reply {
    enum patch_reply_kind kind;
    const char *text;
};

static inline void patch_transfer_reply(struct codec *codec, struct patch_reply *reply)
{
    codec_number(codec, reply->kind, PATCH_END);
    codec_text(codec, &reply->text);
}

/* Takes a struct patch_request. */
int patch_main(void *data, int channel);
