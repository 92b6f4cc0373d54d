#include "launcher/modules/egress/sources.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/text.h"

enum {
    COMMAND_SECONDS = 120, /* it may be asking a person for a passphrase */
    MAX_BUNDLE_BYTES = 8 << 20,
};

static int copy_text(const char *text, int store, struct error *err)
{
    return fd_write_all(store, text, strlen(text)) < 0 ? fail_errno(err, "cannot store it") : 0;
}

static int copy_variable(const strings *names, const char *const *environment, int store,
                         struct error *err)
{
    list_each(name, *names) {
        const char *value = environment_get(environment, *name);
        if (value)
            return copy_text(value, store, err);
    }
    SCOPED(buf_free) struct buf others = {0};
    for (size_t i = 1; i < names->count; i++)
        buf_format(&others, "%s%s", i == 1 ? ", or " : " or ", names->items[i]);
    return fail(err, "%s is not set; export it%s%s outside the sandbox", names->items[0],
                buf_text(&others), others.length ? "," : "");
}

static int drain_pipe(int pipe, int store)
{
    for (size_t total = 0; total <= MAX_SECRET_BYTES;) {
        if (!fd_wait(pipe, POLLIN, COMMAND_SECONDS * 1000))
            return -1;
        ssize_t moved = splice(pipe, NULL, store, NULL, MAX_SECRET_BYTES + 1, 0);
        if (moved <= 0)
            return (int)moved;
        total += (size_t)moved;
    }
    errno = EFBIG;
    return -1;
}

static int copy_file(const char *path, int store, struct error *err)
{
    SCOPED_FD file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno(err, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(err, "%s is not a regular file", path);
    if (sendfile(store, file, NULL, MAX_SECRET_BYTES + 1) < 0)
        return fail_errno(err, "cannot read %s", path);
    return 0;
}

static int copy_output(const struct source *source, const char *const *environment, int store,
                       struct error *err)
{
    const char *program = source->words.items[0];
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot open a pipe");
    SCOPED_FD reading = ends[0];
    SCOPED_FD writing = ends[1];
    /* Standard input belongs to the sandboxed command; a prompt can use the terminal. */
    const struct program_request request = {
        .words = source->words.items,
        .environment = environment,
        .dir = source->dir,
        .streams = {-1, writing, STDERR_FILENO},
    };
    struct helper command;
    if (helper_run_program(&request, &command) < 0)
        return fail_errno(err, "cannot run %s", program);
    fd_close(&writing);
    if (drain_pipe(reading, store) < 0 || !helper_ends_within(&command, COMMAND_SECONDS * 1000)) {
        error_set(err, ERROR_FAILED, errno, "%s must print at most %d bytes and end within %d s",
                  program, MAX_SECRET_BYTES, COMMAND_SECONDS);
        helper_kill(&command);
        return -1;
    }
    int status = helper_wait(&command);
    if (WIFSIGNALED(status))
        return fail(err, "%s was ended by signal %d", program, WTERMSIG(status));
    return status == 0 ? 0 : fail(err, "%s ended with status %d", program, WEXITSTATUS(status));
}

int sources_fetch_secret(const struct source *source, const char *const *environment,
                         struct error *err)
{
    SCOPED_FD store = source->kind == SOURCE_HELD ? fcntl(source->held, F_DUPFD_CLOEXEC, 0)
                                                  : memfd_create("secret", MFD_CLOEXEC);
    if (store < 0)
        return fail_errno(err, "cannot make a memory file");
    int result = 0;
    if (source->kind == SOURCE_VARIABLE)
        result = copy_variable(&source->words, environment, store, err);
    else if (source->kind == SOURCE_FILE)
        result = copy_file(source->words.items[0], store, err);
    else if (source->kind == SOURCE_COMMAND)
        result = copy_output(source, environment, store, err);
    else if (source->kind == SOURCE_TEXT)
        result = copy_text(source->words.items[0], store, err);
    return result < 0 ? -1 : fd_take(&store);
}

/* Removes all else from what follows START, since the same file may hold a private key. */
static void keep_certificates(struct buf *pem, size_t start)
{
    static const char first_line[] = "-----BEGIN CERTIFICATE-----";
    static const char last_line[] = "-----END CERTIFICATE-----";
    buf_add_char(pem, '\n');
    char *kept = pem->data + start;
    for (const char *at = kept; (at = strstr(at, first_line));) {
        const char *end = strstr(at + strlen(first_line), "-----");
        if (!end)
            break;
        if (!starts_with(end, last_line)) { /* it was cut short, and a key may come next */
            at = end;
            continue;
        }
        end += strlen(last_line);
        memmove(kept, at, (size_t)(end - at));
        kept += end - at;
        at = end;
        *kept++ = '\n';
    }
    explicit_bzero(kept, (size_t)(pem->data + pem->length - kept));
    buf_resize(pem, (size_t)(kept - pem->data));
}

int sources_read_certificates(const char *path, struct buf *pem, struct error *err)
{
    SCOPED_FD file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno(err, "cannot open the certificates in %s", path);
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_BUNDLE_BYTES)
        return fail(err, "%s is not a regular file of at most 8 MiB", path);
    /* A bundle is large, and this is on the way to every launch: it gets one buffer, once. */
    size_t before = pem->length;
    size_t slack = (size_t)status.st_size / 32; /* for line breaks that certificates may lack */
    memset(buf_reserve(pem, slack + (size_t)status.st_size + 2048), '\n', slack);
    buf_resize(pem, before + slack);
    if (fd_read_all(file, MAX_BUNDLE_BYTES, pem) < 0) {
        explicit_bzero(pem->data + before, pem->length - before); /* it may hold a private key */
        buf_resize(pem, before);
        return fail_errno(err, "cannot read %s", path);
    }
    keep_certificates(pem, before);
    return pem->length > before ? 0 : fail(err, "%s holds no PEM certificate", path);
}

const char *sources_system_bundle(void)
{
    static const char *const places[] = {
        "/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu, Arch, Alpine */
        "/etc/pki/tls/certs/ca-bundle.crt",   /* Fedora, RHEL */
        "/etc/ssl/ca-bundle.pem",             /* SUSE */
        "/etc/ssl/cert.pem",
    };
    array_each(place, places) {
        if (checked_access(*place, R_OK) == 0)
            return *place;
    }
    return NULL;
}

strings sources_trust_files(struct pool *pool, const char *const *environment,
                            const char *system_bundle)
{
    static const char *const additions[] = {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
                                            "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"};
    strings files = {0};
    const char *base = environment_get(environment, "SSL_CERT_FILE");
    if (!base || base[0] != '/')
        base = system_bundle;
    if (base)
        list_add(pool, files, base);
    /* A relative path would be read from the workspace, which a workload may have written. */
    array_each(name, additions) {
        const char *path = environment_get(environment, *name);
        if (path && path[0] == '/')
            strings_add_once(pool, &files, path);
    }
    return files;
}
