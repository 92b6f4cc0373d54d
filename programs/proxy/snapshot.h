/* The proxy's part in a snapshot. It has no files: a recording goes to astbox-snapshot as it
 * passes, and a replay reads from descriptors that astbox-snapshot opened. See
 * programs/snapshot/protocol.h. */
#pragma once

#include "programs/proxy/protocol.h"
#include "programs/proxy/scrub.h"
#include "programs/snapshot/protocol.h"
#include "programs/snapshot/protocol/redact.h"

struct connection;

/* store_client.c */

struct indexed_entry {
    const char *line;
    const uint8_t *digests; /* of its body's blocks, once it has been asked for */
};

struct store_client {
    struct pool pool;
    int server;
    int manifest_file;
    struct manifest manifest;
    struct buf list; /* read at the first request, so that no launch waits for it */
    bool list_is_read, list_is_damaged;
    LIST(struct indexed_entry) entries;
    bool ids_in_use[MAX_OPEN_RECORDINGS];
};

int store_client_open(struct store_client *store, int server, enum snapshot_mode mode,
                      struct error *err);
void store_client_send(struct store_client *store, enum store_request_kind kind, uint32_t id,
                       const char *bytes, size_t length);
void store_client_note(struct store_client *store, enum job_message_kind kind, const char *format,
                       ...) PRINTF(3, 4);
/* Sets *FIRST to the first entry for URL, and returns how many there are. */
size_t store_client_find(struct store_client *store, const char *url, struct indexed_entry **first);
/* ENTRY is INDEXED, parsed. Opens its body, and loads its digests. -1 if it is damaged.
 */
int store_client_open_body(struct store_client *store, struct indexed_entry *indexed,
                           const struct entry *entry);

/* recording.c */

struct recording {
    struct pool pool;
    const char *url; /* NULL unless this exchange is to be recorded */
    bool is_open;    /* astbox-snapshot has been told of it */
    bool keeps_body;
    uint32_t id;
    struct needles logins; /* the workload's own, in this request */
    struct scrubber scrubber;
};

void recording_begin(struct connection *connection, const char *url);
/* Whether a request's header must not go upstream, for the answer to be worth keeping. */
bool recording_withholds(const struct connection *connection, const char *name);
/* These do nothing for an exchange that is not recorded. */
void recording_take_head(struct connection *connection);
/* Takes what follows START in BODY. */
void recording_add(struct connection *connection, const struct buf *body, size_t start);
void recording_end(struct connection *connection);
void recording_abandon(struct connection *connection);

/* replay.c */

struct replay {
    const struct indexed_entry *indexed; /* NULL unless a body is being sent */
    int body;
    uint64_t size;
    uint64_t next, end;
};

void replay_begin(struct connection *connection, const char *url);
bool replay_step(struct connection *connection);
void replay_free(struct replay *replay);
