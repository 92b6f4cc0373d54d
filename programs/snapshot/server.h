/* astbox-snapshot's state, and the parts that serve it.
 *
 *     main.c       takes one job, and reports how it went
 *     serve.c      the proxy's requests
 *     recorder.c   responses, as they arrive
 *     catalogue.c  a manifest's whole content: checked, merged and written
 *     objects.c    bodies: hashed, stored and checked
 *     archive.c    export and import */
#pragma once

#include <openssl/evp.h>
#include <time.h>

#include "programs/snapshot/protocol.h"
#include "programs/snapshot/protocol/sha256.h"

struct store_server {
    struct pool pool;
    struct job job;
    int control; /* the channel to astbox */
    int store;
    int stream; /* the proxy's channel, or an archive */
    struct snapshot snapshot;
    strings notes[NOTE_KINDS];
    struct job_outcome outcome;
};

/* serve.c */
void server_note(struct store_server *server, enum job_message_kind kind, const char *text);
/* Tells the proxy whether it can go on. Returns RESULT, which is that of getting ready. */
int serve_hello(struct store_server *server, int result, struct error *err);
struct recorder;
/* Serves until the proxy has gone. With no RECORDER, it is a replay. */
int serve_proxy(struct store_server *server, struct recorder *recorder, struct error *err);
int serve_replay(struct store_server *server, struct error *err);

/* recorder.c */
int recorder_run(struct store_server *server, struct error *err);
int recorder_take(struct recorder *recorder, const struct store_request *request, const char *bytes,
                  struct error *err);

/* catalogue.c */
struct catalogue {
    struct package_settings settings;
    entry_list entries;
};

/* snapshot_open_files, and then the manifest's head. Nothing is checked against its digest. */
int snapshot_open(struct pool *pool, int store, const char *name, struct snapshot *snapshot,
                  struct error *err);
int catalogue_check_head(const struct manifest *manifest, struct error *err);
/* Accepts only a manifest that is, byte for byte, what catalogue_write would make of it. */
int catalogue_read(struct pool *pool, const struct snapshot *snapshot, struct catalogue *catalogue,
                   struct error *err);
/* Puts OLDER's content before CATALOGUE's own, which overrides it. */
void catalogue_inherit(struct pool *pool, struct catalogue *catalogue,
                       const struct catalogue *older);
/* Sorts the entries, and keeps one for each request. */
void catalogue_deduplicate(struct pool *pool, struct catalogue *catalogue);
int catalogue_write(struct pool *pool, const struct catalogue *catalogue, int dir,
                    struct manifest *manifest, struct error *err);
/* One entry for each different body, in the order of their digests. */
entry_list catalogue_bodies(struct pool *pool, const struct catalogue *catalogue);
void server_set_outcome(struct store_server *server, const struct manifest *manifest);

/* objects.c */
struct object {
    int dir; /* where it is stored, or -1 if it is only hashed */
    int file;
    char draft_name[32];
    uint64_t size;
    EVP_MD_CTX *whole, *block;
    struct buf digests; /* of the blocks so far */
};

/* ID tells it from the others that are being written. Follow with object_close. */
void object_begin(struct object *object, int dir, unsigned id);
int object_add(struct object *object, const char *bytes, size_t length, struct error *err);
/* Gives it its name, and sets ENTRY's size and digests. */
int object_finish(struct pool *pool, struct object *object, struct entry *entry, struct error *err);
/* Finishes it, and fails unless it is ENTRY's body. */
int object_expect(struct object *object, const struct entry *entry, struct error *err);
void object_close(struct object *object);

/* Checks ENTRY's stored body, and copies it to COPY unless that is -1. */
int object_check(int dir, const struct entry *entry, int copy, struct error *err);
/* Leaves in DRAFT exactly the objects of BODIES, taking those that it lacks from OLDER. */
int objects_gather(const struct draft *draft, const entry_list *bodies, int older,
                   struct error *err);
int objects_verify(struct store_server *server, struct error *err);

/* archive.c */
int archive_export(struct store_server *server, struct error *err);
int archive_import(struct store_server *server, struct error *err);
