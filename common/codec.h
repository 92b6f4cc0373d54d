/* Records of any size between astbox's own processes, over a stream socket. What is decoded may
 * come from a helper that has been taken over, so every length is checked against what was
 * received.
 *
 * The same calls encode and decode, so a record's layout is written once:
 *
 *     static void transfer_mask(struct codec *codec, struct mask *mask)
 *     {
 *         codec_text(codec, &mask->path);
 *         codec_number(codec, mask->role, MASK_ROLE_COUNT - 1);
 *     }
 */
#pragma once

#include "common/buf.h"
#include "common/pool.h"

#include <stdint.h>

/* {0} is an encoder. */
struct codec {
    struct pool *pool; /* a decoder's, for what it returns; NULL in an encoder */
    struct buf bytes;
    size_t position;
    bool has_failed; /* the input is malformed; from then on every value decodes as zero */
};

uint64_t codec_u64(struct codec *codec, uint64_t value, uint64_t max);
/* FIELD is any integer, enum or bool. A negative one needs a MAX of UINT64_MAX. */
#define codec_number(codec, field, max) \
    ((field) = (typeof(field))codec_u64(codec, (uint64_t)(field), max))

/* Plain data with no pointers, in which the receiver trusts no field. */
void codec_plain(struct codec *codec, void *data, size_t size);
/* *BYTES may be NULL. What is decoded is followed by a NUL. */
void codec_bytes(struct codec *codec, const char **bytes, size_t *length);
/* *TEXT may be NULL. */
void codec_text(struct codec *codec, const char **text);
/* An absolute path of under PATH_MAX bytes, with no ".", ".." or doubled slash. Never NULL. */
void codec_path(struct codec *codec, const char **path);
/* No item is NULL. */
void codec_strings(struct codec *codec, strings *list);

/* Sends what was encoded, with FD unless that is -1, and empties the encoder. */
int codec_send(struct codec *encoder, int channel, int fd);

/* Receives one record of at most LIMIT bytes into a decoder, and a descriptor unless FD is NULL.
 * These return -1 with errno: EPIPE if the peer has gone, and EBADMSG if the record is too large.
 */
int codec_receive(struct codec *decoder, int channel, size_t limit, int *fd);
/* The same, but it fails with ETIMEDOUT unless all of the record has come by DEADLINE_MS, on
 * CLOCK_MONOTONIC. 0 is no deadline. */
int codec_receive_until(struct codec *decoder, int channel, size_t limit, int *fd,
                        int64_t deadline_ms);

/* After decoding: whether the record was well formed, with nothing left over. */
bool codec_is_complete(const struct codec *decoder);

void codec_free(struct codec *codec);
#define SCOPED_CODEC SCOPED(codec_free) struct codec
