/* The terminal's description, and the user's editor and pager. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/modules/settings/state.h"

/* In the order of ncurses. */
static strings terminfo_dirs(struct context *context)
{
    const char *home = context->host->home;
    const char *own = getenv("TERMINFO");
    const char *others = getenv("TERMINFO_DIRS");
    struct pool *scratch = &context->scratch;
    return text_split(scratch,
                      pool_format(scratch, "%s:%s%s:%s", own ? own : "", home ? home : "",
                                  home ? "/.terminfo" : "", others ? others : ""),
                      ":");
}

/* A run in the user's dotfiles could have made the entry a link to any other file. */
static bool is_description(const struct resolved *entry)
{
    char magic[2];
    SCOPED_FD fd = S_ISREG(entry->status.st_mode)
                       ? fd_open_beneath(AT_FDCWD, entry->path, O_RDONLY | O_NONBLOCK | O_NOCTTY)
                       : -1;
    return fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic &&
           (memcmp(magic, "\x1a\x01", sizeof magic) == 0 ||
            memcmp(magic, "\x1e\x02", sizeof magic) == 0);
}

/* Terminals such as kitty and Ghostty bring their own, which the system lacks. */
void terminal_expose_description(struct carried *self, struct context *context)
{
    const char *name = getenv("TERM");
    if (!name || !*name || *name == '.' || strchr(name, '/') ||
        !spec_confines_files(&context->spec))
        return;
    strings dirs = terminfo_dirs(context);
    list_each(dir, dirs) {
        struct resolved entry;
        const char *path = pool_format(&context->scratch, "%s/%c/%s", *dir, *name, name);
        if (!settings_resolve(context, path, &entry) || !is_description(&entry))
            continue;
        view_add_unasked(context, &entry, BIND_TOOLCHAIN);
        list_add(context->pool, self->variables, pool_format(context->pool, "TERMINFO=%s", *dir));
        return;
    }
}

bool terminal_has_program(struct context *context, const char *command)
{
    struct pool *scratch = &context->scratch;
    const char *name = pool_copy_n(scratch, command, strcspn(command, " \t"));
    if (!text_matches(path_name(name), policy_terminal_programs))
        return false;
    const char *path = host_find_program(scratch, context->host, "/", name);
    struct resolved program;
    return streq(name, ":") || (path && resolve_existing(scratch, path, &program) &&
                                settings_is_shown(context, &program));
}
