/* The messages to and from astbox-snapshot, the only process that writes a snapshot.
 *
 *     workload --> astbox-proxy --requests--> astbox-snapshot --> the store
 *                                               ^ job    v result
 *                                                  astbox
 *
 * The proxy has no files. At replay astbox-snapshot hands it objects that are open for reading
 * only. When recording, it checks what the proxy sends, and itself hashes and names it. */
#pragma once

#include "common/codec.h"
#include "programs/snapshot/protocol/known.h"
#include "programs/snapshot/protocol/store.h"

enum {
    MAX_PIECE_BYTES = 128 * 1024, /* within what a channel takes at once */
    MAX_OPEN_RECORDINGS = 4096,
    MAX_SETTINGS_BYTES = 16 * 1024,
    MAX_NOTES = 1000, /* of one kind */
    MAX_NOTE_BYTES = 1024,
};

/* From astbox. It comes with the store, and then with the descriptors that are named here. */
enum job_kind {
    JOB_RECORD, /* the proxy's channel. Once that closes, one byte says that it is to be kept */
    JOB_REPLAY, /* the proxy's channel, and the snapshot's directory and manifest */
    JOB_VERIFY,
    JOB_EXPORT, /* where the archive goes */
    JOB_IMPORT, /* the archive. With no name, it keeps its own */
};

struct job {
    enum job_kind kind;
    bool quiet;
    char name[SNAPSHOT_NAME_SIZE];
    char settings[MAX_SETTINGS_BYTES]; /* of a recording, from package_settings_format */
};

/* To astbox, at the end of a job: any number of notes, and then JOB_DONE or JOB_FAILED. */
enum job_message_kind {
    NOTE_MISSED,  /* asked for, and not in the snapshot */
    NOTE_DAMAGED, /* in the snapshot, but not as it was recorded */
    NOTE_SKIPPED, /* downloaded, but not recorded */
    NOTE_HOST,    /* what was recorded from one host */
    JOB_DONE,
    JOB_FAILED,
    JOB_PROGRESS, /* now and then during a recording, with the amounts so far */
    NOTE_KINDS = JOB_DONE,
};

struct job_outcome {
    char name[SNAPSHOT_NAME_SIZE];
    struct sha256_text digest;
    uint64_t responses, bytes;
    uint64_t unlisted; /* misses beyond MAX_NOTES */
};

struct job_message {
    enum job_message_kind kind;
    struct error error; /* or a note's text */
    struct job_outcome outcome;
};

/* What the proxy prints before it exits, if its channel to astbox-snapshot closes. */
#define STORE_HAS_STOPPED "astbox-snapshot has stopped"

/* To the proxy, first. At replay it comes with the manifest, whose head has been checked. */
struct store_hello {
    bool failed;
    struct error error;
};

/* From the proxy, and untrusted. If `length` is not 0, a message of that many bytes follows. */
enum store_request_kind {
    STORE_NOTE,   /* `id` is the kind of note */
    STORE_OPEN,   /* the answer is one byte, with the object if it is there */
    STORE_BEGIN,  /* recording `id`: its entry, as if it had no body */
    STORE_PIECE,  /* more of its body */
    STORE_END,    /* it is complete */
    STORE_CANCEL, /* it was cut short */
};

struct store_request {
    uint32_t kind;
    uint32_t id;
    uint32_t length;
    struct sha256_text object; /* the one to open */
};

/* A manifest may have come from anyone's archive, so astbox has a forked helper parse it. */

struct manifest_request {
    int file;
    bool wants_entries;
};

/* Untrusted. Of the manifest, only the digest, hosts, settings and totals are sent. */
struct manifest_reply {
    bool failed;
    struct error error;
    struct manifest manifest;
    entry_list entries;
};

/* The helper's entry point. It sends one reply, with codec.h. */
int manifest_reader_main(void *request, int channel);
void manifest_reply_transfer(struct codec *codec, struct manifest_reply *reply);
