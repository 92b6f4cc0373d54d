/* astbox-settings reads the user's settings for other tools, and sends back the part of them that
 * policies/settings.list allows. The logins in those files never enter the supervisor, of whose
 * memory init gets a copy. It can open nothing. */
#pragma once

#include "common/codec.h"

enum {
    SETTINGS_MAX_FILE_BYTES = 1024 * 1024
};

struct settings_file {
    const char *tool;
    const char *format;
    int fd;
};

struct settings_request {
    LIST(struct settings_file) files;
    const char *const *environment; /* the caller's */
};

enum settings_record_kind {
    SETTINGS_DONE,
    SETTINGS_FILE,     /* `text` is what the sandbox gets of that `file` */
    SETTINGS_PROBLEM,  /* `text` says what is amiss with that `file` */
    SETTINGS_VARIABLE, /* `text` is NAME=VALUE */
    /* A request. `text` is the path of some CAs, and the reply is a text too: their path in the
     * sandbox, or NULL. */
    SETTINGS_CERTIFICATES,
};

struct settings_record {
    enum settings_record_kind kind;
    size_t file; /* a place in the request's list */
    const char *text;
};

static inline void settings_transfer_record(struct codec *codec, struct settings_record *record)
{
    codec_number(codec, record->kind, SETTINGS_CERTIFICATES);
    codec_number(codec, record->file, UINT16_MAX);
    codec_text(codec, &record->text);
}

/* The helper's entry point. It takes a struct settings_request, and a stream channel. */
int settings_main(void *data, int channel);
