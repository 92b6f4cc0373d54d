/* One HTTP/1.1 message at a time, read by llhttp. The proxy never passes on the bytes that it read:
 * it writes each message anew from what was parsed, so both ends agree on where a message stops. */
#pragma once

#include <llhttp.h>

#include "common/pool.h"
#include "programs/proxy/stream.h"

enum {
    MAX_HEAD_BYTES = 64 * 1024,
    MAX_FIELDS = 256,
};

struct http_field {
    const char *name;
    const char *value;
    size_t name_length, value_length;
};

struct http_message {
    llhttp_t parser;
    /* The target or the reason phrase, then each field's name and value, all ending in NUL. */
    struct buf head;
    size_t head_bytes;
    size_t field_count;
    bool in_name;
    bool has_head, complete;
    /* Once it has its head. The fields are without those that its Connection names. */
    LIST(struct http_field) fields;
    struct buf field_room;
    bool keep_alive, chunked, has_length;
    uint64_t length;
    const char *problem;
    int problem_status; /* the answer to a request with that problem */
    void (*on_body)(void *context, struct span piece);
    void *context;
};

/* Makes ready for the next message, keeping memory from the last. */
void http_begin(struct http_message *message, llhttp_type_t type,
                void (*on_body)(void *context, struct span piece), void *context);
/* Stops after the head and at the end of the message, and returns what it did not use. */
struct span http_feed(struct http_message *message, struct span input);
/* For when the peer has closed, which is how some bodies end. */
void http_feed_end(struct http_message *message);
void http_free(struct http_message *message);

/* fields.c */

/* The first value of the field NAME, or NULL; and how many there are. */
const char *http_find(const struct http_message *message, const char *name, size_t *count);
/* Whether MEMBER is in the comma-separated list that the fields called NAME make up. */
bool http_lists(const struct http_message *message, const char *name, const char *member);
/* Removes the fields that Connection names, and honours its "close". */
void http_apply_connection(struct http_message *message);
/* Servers differ in whether '_' and '-' are the same, so here they are. */
bool http_name_is(const char *name, const char *wanted);
/* NAMES are in lower case, and end with NULL. */
bool http_name_among(const char *name, const char *const *names);
/* Whether a field is about one connection or its framing, and so is not passed on. */
bool http_is_hop_field(const char *name);

void http_copy_field(struct buf *out, const struct http_field *field);
void http_add_field(struct buf *out, const char *name, const char *value);
void http_add_number(struct buf *out, uint64_t number, unsigned base);
void http_add_length(struct buf *out, uint64_t length);
/* These two do nothing for an empty chunk, which would end the body. */
void http_begin_chunk(struct buf *out, size_t length);
void http_end_chunk(struct buf *out, size_t length);
#define HTTP_LAST_CHUNK "0\r\n\r\n"
