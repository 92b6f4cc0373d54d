/* Stores responses as the proxy passes them on, in a draft that becomes the snapshot only if the
 * command succeeds. */
#include <sys/resource.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/text.h"
#include "programs/snapshot/protocol/redact.h"
#include "programs/snapshot/server.h"

enum {
    PROGRESS_SECONDS = 2
};

struct recording {
    bool is_open;
    struct entry entry;
    struct object object;
};

struct host_total {
    struct destination host;
    uint64_t responses, bytes;
};

struct recorder {
    struct store_server *server;
    struct draft draft;
    struct catalogue catalogue;
    struct recording *recordings; /* by their id */
    LIST(struct host_total) totals;
    uint64_t begun, list_bytes, bytes;
    time_t last_shown;
};

static void recorder_close(struct recorder *recorder)
{
    for (size_t id = 0; id < MAX_OPEN_RECORDINGS; id++) {
        if (recorder->recordings[id].is_open)
            object_close(&recorder->recordings[id].object);
    }
    draft_close(&recorder->draft);
}

static void show_progress(struct recorder *recorder)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (recorder->last_shown == 0)
        recorder->last_shown = now.tv_sec;
    if (recorder->server->job.quiet || now.tv_sec - recorder->last_shown < PROGRESS_SECONDS)
        return;
    recorder->last_shown = now.tv_sec;
    const struct job_message message = {
        JOB_PROGRESS,
        .outcome = {.responses = recorder->catalogue.entries.count, .bytes = recorder->bytes}};
    (void)channel_send(recorder->server->control, &message, sizeof message);
}

static int add_to_total(struct recorder *recorder, const struct entry *entry, struct error *err)
{
    struct pool *pool = &recorder->server->pool;
    struct destination host;
    (void)entry_origin(pool, entry, &host);
    list_each(known, recorder->totals) {
        if (destination_matches(known->host, host)) {
            known->responses++;
            known->bytes += entry->size;
            return 0;
        }
    }
    list_add(pool, recorder->totals, (struct host_total){host, 1, entry->size});
    if (recorder->totals.count > MAX_SNAPSHOT_HOSTS)
        return fail(err, "a snapshot holds at most %d hosts", MAX_SNAPSHOT_HOSTS);
    return 0;
}

static int begin(struct recorder *recorder, const struct store_request *request, const char *line,
                 struct error *err)
{
    struct recording *recording = &recorder->recordings[request->id];
    recorder->list_bytes += request->length;
    if (++recorder->begun > MAX_RESPONSES || recorder->list_bytes > MAX_LIST_BYTES)
        return fail(err, "a snapshot holds at most %d responses, with 256 MiB of URLs and headers",
                    MAX_RESPONSES);
    if (!entry_parse(&recorder->server->pool, line, &recording->entry))
        return fail(err, "the proxy described a response wrongly");
    object_begin(&recording->object, recorder->draft.objects, request->id);
    recording->is_open = true;
    return 0;
}

static int end(struct recorder *recorder, struct recording *recording, struct error *err)
{
    struct pool *pool = &recorder->server->pool;
    if (object_finish(pool, &recording->object, &recording->entry, err) < 0)
        return -1;
    list_add(pool, recorder->catalogue.entries, recording->entry);
    return add_to_total(recorder, &recording->entry, err);
}

int recorder_take(struct recorder *recorder, const struct store_request *request, const char *bytes,
                  struct error *err)
{
    if (request->kind < STORE_BEGIN || request->kind > STORE_CANCEL ||
        request->id >= MAX_OPEN_RECORDINGS ||
        recorder->recordings[request->id].is_open == (request->kind == STORE_BEGIN))
        return fail(err, "the proxy sent a message that is out of order");
    struct recording *recording = &recorder->recordings[request->id];
    show_progress(recorder);
    if (request->kind == STORE_BEGIN)
        return begin(recorder, request, bytes, err);
    if (request->kind == STORE_PIECE) {
        recorder->bytes += request->length;
        return object_add(&recording->object, bytes, request->length, err);
    }
    int result = request->kind == STORE_END ? end(recorder, recording, err) : 0;
    object_close(&recording->object);
    recording->is_open = false;
    return result;
}

/* Leaves OLDER empty if there is no snapshot of that name yet. */
static int read_older(struct store_server *server, struct pool *pool, struct catalogue *older,
                      struct error *err)
{
    snapshot_close(&server->snapshot);
    if (snapshot_open(pool, server->store, server->job.name, &server->snapshot, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    if (catalogue_read(pool, &server->snapshot, older, err) < 0)
        return fail_within(err, "cannot add to the snapshot '%s'", server->job.name);
    return 0;
}

static int prepare(struct recorder *recorder, struct error *err)
{
    struct store_server *server = recorder->server;
    SCOPED(pool_free) struct pool scratch = {0};
    strings lines = text_split(&scratch, server->job.settings, "\n");
    list_each(line, lines) {
        const char *setting = url_redact(&scratch, *line);
        if (!package_settings_parse(&server->pool, setting, &recorder->catalogue.settings))
            return fail(err, "cannot store the setting '%.80s'", setting);
    }
    struct rlimit limit; /* each download has a file */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    /* A snapshot that cannot be added to should say so before anything is downloaded. */
    if (read_older(server, &scratch, &(struct catalogue){0}, err) < 0)
        return -1;
    snapshot_close(&server->snapshot);
    return draft_open(server->store, &recorder->draft, err);
}

/* A download that failed and then succeeded is not reported. Each note starts with its URL and ":
 * ". */
static void drop_notes_of_retried(struct store_server *server, const entry_list *entries)
{
    strings remaining = {0};
    list_each(note, server->notes[NOTE_SKIPPED]) {
        bool was_recorded = false;
        list_each(entry, *entries)
            was_recorded = was_recorded || (starts_with(*note, entry->url) &&
                                            starts_with(*note + strlen(entry->url), ": "));
        if (!was_recorded)
            list_add(&server->pool, remaining, *note);
    }
    server->notes[NOTE_SKIPPED] = remaining;
}

/* What is added to is read only now, so that two recordings at once lose nothing. */
static int publish(struct recorder *recorder, struct error *err)
{
    struct store_server *server = recorder->server;
    struct pool *pool = &server->pool;
    struct catalogue older = {0};
    struct manifest manifest;
    SCOPED_FD lock = store_lock(server->store, err);
    if (lock < 0 || read_older(server, pool, &older, err) < 0)
        return -1;
    drop_notes_of_retried(server, &recorder->catalogue.entries);
    catalogue_inherit(pool, &recorder->catalogue, &older);
    catalogue_deduplicate(pool, &recorder->catalogue);
    entry_list bodies = catalogue_bodies(pool, &recorder->catalogue);
    if (objects_gather(&recorder->draft, &bodies, server->snapshot.dir, err) < 0 ||
        catalogue_write(pool, &recorder->catalogue, recorder->draft.dir, &manifest, err) < 0 ||
        draft_publish(&recorder->draft, server->job.name, err) < 0)
        return -1;
    server_set_outcome(server, &manifest);
    list_each(each, recorder->totals)
        server_note(server, NOTE_HOST,
                    pool_format(pool, "%s:%u: %s", each->host.host, each->host.port,
                                describe_amount(each->responses, each->bytes).text));
    return 0;
}

int recorder_run(struct store_server *server, struct error *err)
{
    SCOPED(recorder_close)
    struct recorder recorder = {
        .server = server,
        .draft = DRAFT_UNSET,
        .recordings = pool_alloc(&server->pool, MAX_OPEN_RECORDINGS * sizeof(struct recording)),
    };
    if (serve_hello(server, prepare(&recorder, err), err) < 0 ||
        serve_proxy(server, &recorder, err) < 0)
        return -1;
    bool is_wanted = false;
    if (channel_receive(server->control, &is_wanted, sizeof is_wanted) < 0 || !is_wanted)
        return 0;
    return publish(&recorder, err);
}
