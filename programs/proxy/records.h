/* Carries TLS records between OpenSSL and a stream's socket, many at a time. By itself OpenSSL
 * makes a system call for every 16 KiB, and one more to learn that there is nothing left to read.
 */
#pragma once

#include "programs/proxy/stream.h"

enum {
    RECORD_BATCH_BYTES = 256 * 1024
};

/* Shared by all streams, and empty whenever none of them is calling OpenSSL. */
struct record_room {
    BIO_METHOD *method;
    size_t wanted;      /* about how much the caller can take in */
    struct span unseen; /* within `in` */
    size_t out_length;
    char in[RECORD_BATCH_BYTES], out[RECORD_BATCH_BYTES];
};

/* Makes STREAM, which must not move from now on, the transport of its `tls`. */
void records_attach(struct stream *stream);
/* After every run of calls to OpenSSL: sends what it wrote, and leaves the room empty. */
void records_flush(struct stream *stream);
/* Sends what the socket would not take before. Returns how much. */
size_t records_resend(struct stream *stream);
/* Whether bytes have arrived that OpenSSL has not seen. */
bool records_wait(const struct stream *stream);
bool records_fit_another(const struct stream *stream);
