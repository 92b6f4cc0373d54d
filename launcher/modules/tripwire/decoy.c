#include "launcher/modules/tripwire/decoy.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/modules/egress/egress.h"

#define WHY "a decoy"

enum {
    KEY_LETTERS = 16,
    SECRET_LETTERS = 40,
    MAX_READS = 16, /* all that the kernel queues by default */
};

int decoy_plan(struct context *context, struct error *err)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
                                   "abcdefghijklmnopqrstuvwxyz0189+/";
    struct pool *pool = context->pool;
    char letters[KEY_LETTERS + SECRET_LETTERS];
    if (getrandom(letters, sizeof letters, 0) != sizeof letters)
        return fail_errno(err, "cannot get random bytes");
    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = alphabet[(unsigned char)letters[i] % (i < KEY_LETTERS ? 32 : 64)];

    const char *key = pool_format(pool, "AKIA%.*s", KEY_LETTERS, letters);
    const char *content =
        pool_format(pool, "[default]\naws_access_key_id = %s\naws_secret_access_key = %.*s\n", key,
                    SECRET_LETTERS, letters + KEY_LETTERS);
    list_add(pool, context->view.generated_files,
             (struct generated){path_join(pool, context->view.home, DECOY_NAME), content, WHY});
    egress_set_decoy(context, key);
    return 0;
}

const char *decoy_path(const struct spec *spec)
{
    list_each(mount, spec->mounts) {
        if (mount->kind == MOUNT_FILE && streq(mount->why, WHY))
            return mount->path;
    }
    return NULL;
}

/* The watch is on the file itself, so it follows a rename or a link. Closes are watched only
 * because the kernel would otherwise merge consecutive opens into one event. */
int decoy_watch(struct context *context, struct error *err)
{
    SCOPED_FD file = sandbox_call(context->sandbox, open_path, decoy_path(&context->spec), O_PATH);
    SCOPED_FD inotify = file < 0 ? -1 : inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify >= 0 &&
        inotify_add_watch(inotify, pool_format(context->pool, "/proc/self/fd/%d", file),
                          IN_OPEN | IN_CLOSE) >= 0)
        return fd_take(&inotify);
    if (errno == ENOENT || errno == ESRCH)
        return fail(err, "the sandbox ended before its decoy could be watched");
    error_set(err, ERROR_FAILED, errno, "cannot watch the decoy");
    return err->code == EMFILE ? fail_advise(err, "each takes one of fs.inotify.max_user_instances")
                               : -1;
}

size_t decoy_count_opens(int inotify)
{
    /* An event about the watched file itself has no name after it, so all are of one size. */
    _Alignas(struct inotify_event) char bytes[16384];
    size_t opens = 0;
    ssize_t length = 0;
    for (int reads = 0; reads < MAX_READS && (length = read(inotify, bytes, sizeof bytes)) > 0;
         reads++) {
        for (ssize_t at = 0; at < length; at += sizeof(struct inotify_event))
            opens += (((const struct inotify_event *)(bytes + at))->mask & IN_OPEN) != 0;
    }
    return opens;
}
