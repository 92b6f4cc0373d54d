/* astbox-snapshot does whatever hashes or writes a snapshot, so that astbox need not load OpenSSL
 * and the proxy needs no files. It reads no HTTP, and confines itself before it reads anything
 * from the proxy, an archive or the store. See protocol.h. */
#include <openssl/crypto.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/capabilities.h"
#include "common/channel.h"
#include "common/fd.h"
#include "common/helper.h"
#include "programs/snapshot/server.h"

static bool writes_store(enum job_kind kind)
{
    return kind == JOB_RECORD || kind == JOB_IMPORT;
}

/* A replay can read its own snapshot, the two jobs that make one can change the store, and the rest
 * can read it. */
static int confine(struct store_server *server)
{
    enum job_kind kind = server->job.kind;
    struct helper_access access = {0};
    const char *path = pool_format(&server->pool, "/proc/self/fd/%d",
                                   kind == JOB_REPLAY ? server->snapshot.dir : server->store);
    strings *paths = writes_store(kind) ? &access.writable : &access.readable;
    list_add(&server->pool, *paths, path);
    return capabilities_drop() < 0 ? -1 : helper_confine(CONFINE_STORE, &access);
}

static int perform(struct store_server *server, struct error *err)
{
    static int (*const jobs[])(struct store_server * server, struct error * err) = {
        [JOB_RECORD] = recorder_run,   [JOB_REPLAY] = serve_replay,   [JOB_VERIFY] = objects_verify,
        [JOB_EXPORT] = archive_export, [JOB_IMPORT] = archive_import,
    };
    enum job_kind kind = server->job.kind;
    if (kind >= COUNT(jobs))
        return fail(err, "astbox-snapshot is from another version of astbox");
    if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL))
        return fail(err, "cannot start OpenSSL");
    /* These two notice when astbox has gone, and outlive it to delete their draft. */
    if (writes_store(kind) && prctl(PR_SET_PDEATHSIG, 0) < 0)
        return fail_errno(err, "cannot detach astbox-snapshot");
    (void)signal(SIGXFSZ, SIG_IGN); /* so that it is an error like a full disk */
    if (confine(server) < 0)
        return fail_errno(err, "cannot confine astbox-snapshot");
    return jobs[kind](server, err);
}

static void send_notes(const struct store_server *server)
{
    for (int kind = 0; kind < NOTE_KINDS; kind++) {
        list_each(note, server->notes[kind]) {
            struct job_message message = {.kind = kind};
            (void)snprintf(message.error.text, sizeof message.error.text, "%s", *note);
            (void)channel_send(server->control, &message, sizeof message);
        }
    }
}

int main(void)
{
    struct store_server server = {.control = HELPER_CHANNEL};
    int fds[4];
    if (channel_receive_fds(HELPER_CHANNEL, &server.job, sizeof server.job, fds, COUNT(fds)) < 0) {
        if (errno == EBADF || errno == ENOTSOCK)
            say("astbox-snapshot is started by 'astbox snapshot', and is of no use alone");
        else
            say("astbox-snapshot cannot reach astbox: %s", strerror(errno));
        return 2;
    }
    server.store = fds[0];
    server.stream = fds[1];
    server.snapshot = (struct snapshot){.dir = fds[2], .manifest_file = fds[3]};

    struct job_message message = {0};
    message.kind = perform(&server, &message.error) < 0 ? JOB_FAILED : JOB_DONE;
    message.outcome = server.outcome;
    /* First, so that a proxy which is still there ends, and astbox goes on to read the result. */
    fd_close(&server.stream);
    snapshot_close(&server.snapshot);
    if (writes_store(server.job.kind))
        store_remove_stale(server.store);
    send_notes(&server);
    (void)channel_send(server.control, &message, sizeof message);
    /* The system call itself, as the sanitizers' exit handlers want more than the filter allows. */
    return (int)syscall(SYS_exit_group, 0);
}
