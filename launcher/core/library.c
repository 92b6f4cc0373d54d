#include "launcher/core/library.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/resolve.h"
#include "common/text.h"

static const char *const suffixes[] = {".yaml", ".yml", ".json"};

static size_t suffix_length(const char *name)
{
    array_each(suffix, suffixes) {
        if (ends_with(name, *suffix))
            return strlen(*suffix);
    }
    return 0;
}

strings library_dirs(struct pool *pool, const struct host *host)
{
    strings dirs = {0};
    if (host->config_home)
        list_add(pool, dirs, path_join(pool, host->config_home, "astbox/profiles"));
    list_add(pool, dirs, "/etc/astbox/profiles");
    return dirs;
}

strings library_names(struct pool *pool, const struct host *host)
{
    strings names = {0};
    for (const struct embedded_file *file = builtin_profiles; file->name; file++)
        list_add(pool, names, file->name);
    strings dirs = library_dirs(pool, host);
    list_each(dir, dirs) {
        SCOPED_DIR listing = opendir(*dir);
        for (const struct dirent *entry = NULL; listing && (entry = dir_next(listing));) {
            size_t length = strlen(entry->d_name) - suffix_length(entry->d_name);
            if (length > 0 && entry->d_name[length])
                strings_add_once(pool, &names, pool_copy_n(pool, entry->d_name, length));
        }
    }
    strings_sort(&names);
    return names;
}

/* A pipe will do, as in `--profile <(...)`, but opening one must not wait for a writer. */
static int read_source(struct pool *pool, const char *name, const char *path,
                       struct profile_source *source, struct error *err)
{
    SCOPED(buf_free) struct buf text = {0};
    SCOPED_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0 || fd_read_all(fd, DOCUMENT_MAX_BYTES, &text) < 0) {
        if (errno == EFBIG)
            return fail_input(err, "%s: the profile is larger than the limit of 1 MiB", name);
        return fail_input_errno(err, "cannot read the profile %s", name);
    }
    struct stat status;
    if (text.length == 0 && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode))
        return fail_input(err, "%s: nothing was written to this pipe", name);
    *source = (struct profile_source){name, path, pool_copy_n(pool, buf_text(&text), text.length),
                                      text.length};
    return 0;
}

static int fail_unknown(struct pool *pool, const struct host *host, const char *name,
                        struct error *err)
{
    strings names = library_names(pool, host);
    return fail_input(err,
                      "no profile is named '%.64s'; the nearest is '%s', 'astbox profiles' lists "
                      "them, and a file is written ./%.64s",
                      name, text_nearest(name, names.items), name);
}

static bool find_builtin(struct pool *pool, const char *name, struct profile_source *source)
{
    for (const struct embedded_file *file = builtin_profiles; file->name; file++) {
        if (streq(file->name, name)) {
            *source = (struct profile_source){pool_format(pool, "built-in profile %s", name), NULL,
                                              file->text, strlen(file->text)};
            return true;
        }
    }
    return false;
}

/* Passes over the files in LOADING, so that one's own `default` can extend the built-in one. */
static int find_named(struct pool *pool, const struct host *host, const char *name,
                      const strings *loading, struct profile_source *source, struct error *err)
{
    const char *passed_over = NULL;
    strings dirs = library_dirs(pool, host);
    list_each(dir, dirs) {
        array_each(suffix, suffixes) {
            const char *path = pool_format(pool, "%s/%s%s", *dir, name, *suffix);
            struct resolved file;
            if (!resolve_existing(pool, path, &file))
                continue;
            if (!strings_contain(loading, file.path))
                return read_source(pool, path, path, source, err);
            passed_over = path;
        }
    }
    if (find_builtin(pool, name, source))
        return 0;
    if (passed_over)
        return fail_input(err, "%s extends itself, in a cycle", passed_over);
    return fail_unknown(pool, host, name, err);
}

static int find(struct pool *pool, const struct host *host, const char *base, const char *reference,
                const strings *loading, struct profile_source *source, struct error *err)
{
    if (!strchr(reference, '/') && suffix_length(reference) == 0)
        return find_named(pool, host, reference, loading, source, err);
    const char *path = NULL;
    if (host_expand(pool, host, base, reference, &path, err) < 0)
        return -1;
    return read_source(pool, loading->count == 0 ? reference : path, path, source, err);
}

int library_find(struct pool *pool, const struct host *host, const char *reference,
                 struct profile_source *source, struct error *err)
{
    return find(pool, host, host->current_dir, reference, &(strings){0}, source, err);
}

int library_default_levels(struct pool *pool, struct fingerprint *levels, struct error *err)
{
    struct profile_source source = {0};
    struct node document;
    if (!find_builtin(pool, LIBRARY_DEFAULT, &source))
        return fail(err, "this astbox was built without its default profile");
    if (document_parse(pool, source.name, source.text, source.length, &document, err) < 0)
        return -1;
    return fingerprint_parse(node_find(&document, "target")->text, levels, err);
}

/* The levels of a user's profile called `default` become defaults, which options and named levels
 * can override. One that is below the built-in level stays named, so that no other layer raises it.
 */
static void adopt_as_defaults(struct profile *profile, const struct fingerprint *builtin)
{
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int *named = &profile->target.strength[layer];
        if (builtin->strength[layer] != DASH && *named >= builtin->strength[layer]) {
            profile->defaults.strength[layer] = *named;
            *named = DASH;
        }
    }
}

int library_load(struct pool *pool, const struct host *host, const char *reference,
                 struct profile *profile, struct error *err)
{
    struct node chain[PROFILE_MAX_EXTENDS + 1];
    const char *dirs[COUNT(chain)];
    bool is_default[COUNT(chain)];
    strings loading = {0};
    const char *base = host->current_dir;
    const struct node *extends = NULL;
    size_t count = 0;
    do {
        struct profile_source source;
        if (find(pool, host, base, reference, &loading, &source, err) < 0)
            return extends ? fail_within(err, "%s", extends->origin) : -1;
        struct resolved file = {.path = source.name};
        if (source.path && resolve_existing(pool, source.path, &file)) {
            list_add(pool, profile->files, source.path);
            base = path_parent(pool, file.path);
        }
        if (extends && strings_contain(&loading, file.path))
            return fail_input(err, "%s: %s extends itself, in a cycle", extends->origin, file.path);
        list_add(pool, loading, file.path);
        dirs[count] = base ? base : "/";
        is_default[count] = streq(reference, LIBRARY_DEFAULT);

        if (document_parse(pool, source.name, source.text, source.length, &chain[count], err) < 0)
            return -1;
        if (chain[count].kind == NODE_NULL)
            return fail_input(err, "%s: the profile is empty", source.name);
        extends = node_find(&chain[count++], "extends");
        if (extends && node_expect_text(extends, err) < 0)
            return -1;
        if (extends && count == COUNT(chain))
            return fail_input(err, "%s: extended more than %d deep", extends->origin,
                              PROFILE_MAX_EXTENDS);
        reference = extends ? extends->text : NULL;
    } while (extends);

    struct fingerprint builtin;
    if (library_default_levels(pool, &builtin, err) < 0)
        return -1;
    profile->defaults = builtin;
    while (count-- > 0) {
        if (profile_apply(pool, host, profile, &chain[count], dirs[count], err) < 0)
            return -1;
        if (is_default[count] && !profile->exact)
            adopt_as_defaults(profile, &builtin);
    }
    return 0;
}
