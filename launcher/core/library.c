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

bool library_is_file(const char *reference)
{
    return strchr(reference, '/') || suffix_length(reference) > 0;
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
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 ||
        (!S_ISREG(status.st_mode) && fcntl(fd, F_SETFL, 0) < 0) ||
        fd_read_all(fd, DOCUMENT_MAX_BYTES, &text) < 0) {
        if (errno == EFBIG)
            return fail_input(err, "%s: the profile is larger than the limit of 1 MiB", name);
        return fail_input_errno(err, "cannot read the profile %s", name);
    }
    if (text.length == 0 && S_ISFIFO(status.st_mode))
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
    if (!library_is_file(reference))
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

static bool is_among(const library_entries *entries, const char *identity)
{
    list_each(entry, *entries) {
        if (streq(entry->identity, identity))
            return true;
    }
    return false;
}

/* One profile, on the way to those that it extends. */
struct descent {
    strings loading; /* the identities of those that led to it */
    const char *dir; /* where relative references start */
    bool is_in_default;
};

static int add_reference(struct library *library, struct descent from, const char *reference,
                         const char *origin, struct error *err);

static int add_parents(struct library *library, struct descent from,
                       const struct library_entry *entry, struct error *err)
{
    struct descent descent = {.dir = entry->dir, .is_in_default = from.is_in_default};
    list_each(identity, from.loading)
        list_add(library->pool, descent.loading, *identity);
    list_add(library->pool, descent.loading, entry->identity);
    node_list parents = node_items(node_find(&entry->document, "extends"));
    list_each(parent, parents) {
        if (node_expect_text(parent, err) < 0)
            return -1;
        if (descent.loading.count > PROFILE_MAX_EXTENDS)
            return fail_input(err, "%s: extended more than %d deep", parent->origin,
                              PROFILE_MAX_EXTENDS);
        if (add_reference(library, descent, parent->text, parent->origin, err) < 0)
            return -1;
    }
    return 0;
}

static int add_source(struct library *library, struct descent from,
                      const struct profile_source *source, bool is_default, const char *origin,
                      struct error *err)
{
    struct pool *pool = library->pool;
    struct library_entry entry = {*source, source->name, from.dir, .is_default = is_default};
    struct resolved file;
    if (source->path && resolve_existing(pool, source->path, &file)) {
        list_add(pool, library->files, source->path);
        entry.identity = file.path;
        entry.dir = path_parent(pool, file.path);
    }
    entry.is_project = library->project_copy && path_within(entry.identity, library->project_copy);
    if (entry.is_project)
        entry.source.name = path_beneath(entry.identity, library->project_copy);
    const char *name = entry.source.name;
    if (strings_contain(&from.loading, entry.identity))
        return fail_input(err, "%s: %s extends itself, in a cycle", origin, name);
    library_entries *entries = from.is_in_default ? &library->defaults : &library->others;
    if (is_among(entries, entry.identity))
        return 0;

    if (document_parse(pool, name, source->text, source->length, &entry.document, err) < 0)
        return -1;
    if (entry.document.kind == NODE_NULL)
        return fail_input(err, "%s: the profile is empty", name);
    if (add_parents(library, from, &entry, err) < 0)
        return -1;
    if (library->defaults.count + library->others.count == PROFILE_MAX_FILES)
        return fail_input(err, "%s: more than %d profiles are combined", name, PROFILE_MAX_FILES);
    list_add(pool, *entries, entry);
    return 0;
}

/* ORIGIN is the `extends` that holds REFERENCE, or NULL. */
static int add_reference(struct library *library, struct descent from, const char *reference,
                         const char *origin, struct error *err)
{
    bool is_default = streq(reference, LIBRARY_DEFAULT);
    /* The default is the same whatever led to it: the user's own may extend that very profile. */
    if (is_default && !from.is_in_default)
        from = (struct descent){.dir = from.dir, .is_in_default = true};
    struct profile_source source;
    if (find(library->pool, library->host, from.dir, reference, &from.loading, &source, err) < 0)
        return origin ? fail_within(err, "%s", origin) : -1;
    return add_source(library, from, &source, is_default, origin, err);
}

int library_add(struct library *library, const char *reference, struct error *err)
{
    return add_reference(library, (struct descent){.dir = library->host->current_dir}, reference,
                         NULL, err);
}

int library_add_source(struct library *library, const struct profile_source *source,
                       struct error *err)
{
    return add_source(library, (struct descent){.dir = library->host->current_dir}, source, false,
                      NULL, err);
}

/* A built-in profile's levels are suggestions, unless its point is that there is no way out. One
 * that only repeats the default's does not undo what an earlier profile named: DEFAULTS has the
 * default's level for each such layer. */
static void suggest_levels(struct profile *profile, const struct profile *before,
                           const struct fingerprint *defaults)
{
    if (profile->no_exits > before->no_exits || profile->target.strength[LAYER_ACTIONS] == 3)
        return;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (profile->target_origin[layer] == before->target_origin[layer])
            continue;
        profile->is_suggested[layer] = true;
        if (profile->target.strength[layer] == defaults->strength[layer]) {
            profile->target.strength[layer] = before->target.strength[layer];
            profile->target_origin[layer] = before->target_origin[layer];
            profile->is_suggested[layer] = before->is_suggested[layer];
        }
    }
}

/* Whoever named a level BEFORE a built-in profile asked for no less. */
static void keep_firm_levels(struct profile *profile, const struct profile *before)
{
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int firm = profile_firm_level(before, layer);
        if (firm == DASH || firm < profile->target.strength[layer])
            continue;
        profile->target.strength[layer] = firm;
        profile->target_origin[layer] = before->target_origin[layer];
        profile->is_suggested[layer] = before->is_suggested[layer];
    }
}

static int apply_entry(const struct library *library, const struct library_entry *entry,
                       struct profile *profile, const struct fingerprint *named_defaults,
                       struct error *err)
{
    const struct profile before = *profile;
    profile->grant_base = entry->is_project ? library->project_dir : NULL;
    if (profile_apply(library->pool, library->host, profile, &entry->document,
                      entry->dir ? entry->dir : "/", err) < 0)
        return -1;
    profile->grant_base = NULL;
    if (!entry->source.path) {
        suggest_levels(profile, &before, named_defaults);
        keep_firm_levels(profile, &before);
    }
    return 0;
}

/* Of the BUILTIN levels, those whose layer has been named since the profile was at START. */
static struct fingerprint named_since(const struct profile *profile, const struct profile *start,
                                      struct fingerprint builtin)
{
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (profile->target_origin[layer] == start->target_origin[layer])
            builtin.strength[layer] = DASH;
    }
    return builtin;
}

int library_apply(const struct library *library, struct profile *profile, struct error *err)
{
    struct fingerprint builtin;
    if (library_default_levels(library->pool, &builtin, err) < 0)
        return -1;
    profile->defaults = builtin;
    list_each(file, library->files)
        strings_add_once(library->pool, &profile->files, *file);
    const struct fingerprint none = fingerprint_blank();
    list_each(entry, library->defaults) {
        if (apply_entry(library, entry, profile, &none, err) < 0)
            return -1;
        if (entry->is_default && !profile->exact)
            adopt_as_defaults(profile, &builtin);
    }
    const struct profile start = *profile;
    list_each(entry, library->others) {
        const struct fingerprint named = named_since(profile, &start, builtin);
        if (!is_among(&library->defaults, entry->identity) &&
            apply_entry(library, entry, profile, &named, err) < 0)
            return -1;
    }
    return 0;
}

int library_load(struct pool *pool, const struct host *host, const char *reference,
                 struct profile *profile, struct error *err)
{
    struct library library = {.pool = pool, .host = host};
    return library_add(&library, reference, err) < 0 ? -1 : library_apply(&library, profile, err);
}
