/* An account from LDAP, SSSD or systemd-homed is known only to a daemon that the sandbox cannot
 * reach. Programs such as ssh and initdb refuse a user with no name, so it is given a line. */
#include <fcntl.h>
#include <stdlib.h>

#include "common/fd.h"
#include "launcher/modules/filesystem/parts.h"

#define ACCOUNTS "/etc/passwd"

enum {
    MAX_ACCOUNTS_BYTES = 16 * 1024 * 1024
};

static bool fits_in_a_field(const char *text)
{
    return text && *text && !strpbrk(text, ":\n");
}

/* The name is taken from the environment, as asking the daemon would slow every launch. */
void add_account(struct context *context)
{
    const struct host *host = context->host;
    const char *name = getenv("USER");
    const char *home = context->view.home;
    SCOPED(buf_free) struct buf text = {0};
    buf_add_char(&text, '\n'); /* so that the first line starts as the others do */
    if (host->uid == 0 || !spec_can_mount(&context->spec) || context->view.image.path ||
        !fits_in_a_field(name) || !fits_in_a_field(home) ||
        file_read(AT_FDCWD, ACCOUNTS, MAX_ACCOUNTS_BYTES, &text) < 0)
        return;
    struct resolved file;
    if (strstr(text.data, pool_format(&context->scratch, "\n%s:", name)) ||
        strstr(text.data, pool_format(&context->scratch, ":x:%u:", host->uid)) ||
        !resolve_existing(context->pool, ACCOUNTS, &file))
        return;
    buf_format(&text, "%s%s:x:%u:%u::%s:/bin/sh\n", ends_with(text.data, "\n") ? "" : "\n", name,
               host->uid, host->gid, home);
    view_add_mask(context, &file, MASK_RESOLVER, pool_copy(context->pool, text.data + 1));
}
