#include "launcher/layers/secrets/protocol.h"

#include <limits.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/sandbox/helper.h"

enum {
    MAX_DATA_BYTES = 256 << 20,
    HELPER_FAILED = FINDING_KIND_COUNT, /* the kind of a header that comes alone */
};

struct header {
    uint32_t kind;
    uint32_t secret;
    int32_t code;
    uint16_t is_tracked;
    uint16_t has_data;
    uint32_t path_length;
    uint32_t data_length;
};

static int confine(const struct scan_request *request)
{
    struct pool pool = {0};
    struct helper_access access = {.program = request->git};
    list_each(root, request->roots)
        list_add(&pool, access.readable, root->path);
    list_each(path, request->git_outside)
        list_add(&pool, access.readable, *path);
    list_each(path, request->git_configs)
        list_add(&pool, access.readable, *path);
    list_add(&pool, access.readable, request->cache);
    return helper_confine(request->landlock_abi, &access);
}

pid_t finder_start(const char *name, const struct scan_request *request, int *channel,
                   struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "L5: cannot open a channel to the search for secrets");
    SCOPED_FD ours = ends[0];
    SCOPED_FD theirs = ends[1];
    pid_t helper = fork();
    if (helper < 0)
        return fail_errno(err, "L5: cannot start the search for secrets");
    *channel = fd_take(helper == 0 ? &theirs : &ours);
    if (helper > 0)
        return helper;
    fd_close(&ours);
    (void)prctl(PR_SET_NAME, name);
    if (helper_detach((int[]){*channel, request->inotify}, 2) == 0 && confine(request) == 0)
        return 0;
    struct header failure = {.kind = HELPER_FAILED, .code = errno};
    (void)fd_write_all(*channel, &failure, sizeof failure);
    _exit(EXIT_REFUSED);
}

void finding_send(int channel, const struct finding *finding)
{
    struct header header = {
        .kind = finding->kind,
        .secret = finding->secret,
        .code = finding->code,
        .is_tracked = finding->is_tracked,
        .has_data = finding->data != NULL,
        .path_length = (uint32_t)strlen(finding->path),
        .data_length = (uint32_t)finding->length,
    };
    if (fd_write_all(channel, &header, sizeof header) < 0 ||
        fd_write_all(channel, finding->path, header.path_length) < 0 ||
        fd_write_all(channel, finding->data, finding->length) < 0)
        _exit(EXIT_REFUSED);
}

/* Returns how many bytes came before the end of the stream, or -1. */
static ssize_t receive_all(int channel, void *bytes, size_t length)
{
    size_t done = 0;
    for (ssize_t got = 1; done < length && got > 0; done += (size_t)got) {
        got = TEMP_FAILURE_RETRY(recv(channel, (char *)bytes + done, length - done, MSG_WAITALL));
        if (got < 0)
            return -1;
    }
    return (ssize_t)done;
}

static const char *receive_text(struct pool *pool, int channel, size_t length)
{
    char *text = pool_alloc(pool, length + 1);
    errno = EPIPE;
    return receive_all(channel, text, length) == (ssize_t)length ? text : NULL;
}

static bool is_plain_path(const char *path, size_t length)
{
    return path[0] == '/' && strlen(path) == length && !strstr(path, "//") &&
           !strstr(path, "/./") && !strstr(path, "/../") && !ends_with(path, "/.") &&
           !ends_with(path, "/..");
}

int finding_receive(struct pool *pool, int channel, struct finding *finding, struct error *err)
{
    struct header header;
    ssize_t got = receive_all(channel, &header, sizeof header);
    if (got <= 0)
        return got == 0 ? 0 : fail_errno(err, "L5: cannot hear from the search for secrets");
    if (got == sizeof header && header.kind == HELPER_FAILED) {
        errno = header.code;
        return fail_errno(err, "L5: cannot confine the search for secrets");
    }
    if (got != sizeof header || header.kind >= FINDING_KIND_COUNT ||
        header.secret >= SECRET_KIND_COUNT || header.path_length > 2 * PATH_MAX ||
        header.data_length > MAX_DATA_BYTES)
        return fail(err, "L5: the search for secrets sent a malformed message");
    const char *path = receive_text(pool, channel, header.path_length);
    const char *data = path ? receive_text(pool, channel, header.data_length) : NULL;
    if (!data)
        return fail_errno(err, "L5: cannot hear from the search for secrets");
    if (!is_plain_path(path, header.path_length))
        return fail(err, "L5: the search for secrets sent a malformed path");
    *finding = (struct finding){
        .kind = header.kind,
        .path = path,
        .secret = header.secret,
        .code = header.code,
        .is_tracked = header.is_tracked,
        .data = header.has_data ? data : NULL,
        .length = header.data_length,
    };
    return 1;
}
