#include "launcher/core/state/trusted.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/tree.h"
#include "launcher/core/state/state.h"

#define FORMAT "astbox trust 1"
/* An entry that is being written has this name. Readers pass over it. */
#define DRAFT ".draft-XXXXXX"

enum {
    FIELD_TIME,
    FIELD_DIR,
    FIELD_TOP,
    FIELD_REPOSITORY, /* there may be none */
};

static int read_entry(struct pool *pool, const char *entry, struct trust *trust)
{
    strings fields = {0};
    *trust = (struct trust){.entry = entry, .copy = path_join(pool, entry, "files")};
    if (fields_read(pool, AT_FDCWD, path_join(pool, entry, "record"), FORMAT,
                    (strings *const[]){&fields, &trust->names}, 2) < 0)
        return -1;
    errno = EBADMSG;
    if (fields.count <= FIELD_TOP || trust->names.count == 0)
        return -1;
    trust->time = (time_t)strtoll(fields.items[FIELD_TIME], NULL, 10);
    trust->checkout = (struct checkout){fields.items[FIELD_DIR], fields.items[FIELD_TOP],
                                        fields.items[FIELD_REPOSITORY]};
    return 0;
}

static int compare_dirs(const void *one, const void *other)
{
    return strcmp(((const struct trust *)one)->checkout.dir,
                  ((const struct trust *)other)->checkout.dir);
}

static int find_store(struct pool *pool, const char *state, const char **store, struct error *err)
{
    struct resolved place;
    if (state_prepare(state, err) < 0)
        return -1;
    if (resolve_path(pool, path_join(pool, state, "trust"), &place) < 0)
        return fail_errno(err, "cannot reach the state folder %s", state);
    *store = place.path;
    return 0;
}

int trusted_list(struct pool *pool, const char *state, trust_list *list, struct error *err)
{
    const char *store = path_join(pool, state, "trust");
    SCOPED_DIR listing = checked_opendir(store);
    if (!listing)
        return checked_result(err);
    if (find_store(pool, state, &store, err) < 0)
        return -1;
    for (const struct dirent *found = NULL; (found = dir_next(listing));) {
        if (found->d_name[0] == '.')
            continue;
        const char *entry = path_join(pool, store, found->d_name);
        struct trust trust;
        if (read_entry(pool, entry, &trust) == 0)
            list_add(pool, *list, trust);
        else if (errno != ENOENT) /* it has just been withdrawn */
            return fail(err,
                        "cannot read which project %s trusts: it is damaged, or a later astbox "
                        "wrote it; remove it, and trust that project again",
                        entry);
    }
    if (list->count > 0)
        qsort(list->items, list->count, sizeof *list->items, compare_dirs);
    return checked_result(err);
}

int trusted_file_read(struct pool *pool, const char *top, const char *name,
                      struct trusted_file *file)
{
    SCOPED(buf_free) struct buf bytes = {0};
    SCOPED_FD fd =
        fd_open_beneath(AT_FDCWD, path_join(pool, top, name), O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = EINVAL;
    if (!S_ISREG(status.st_mode) || fd_read_all(fd, TRUSTED_MAX_BYTES, &bytes) < 0)
        return -1;
    *file = (struct trusted_file){name, pool_copy_n(pool, buf_text(&bytes), bytes.length),
                                  bytes.length, status.st_mode & S_IXUSR};
    return 0;
}

const char *trusted_first_change(const struct trust *trust, const char *top)
{
    list_each(name, trust->names) {
        SCOPED(pool_free) struct pool pool = {0};
        struct trusted_file then;
        struct trusted_file now;
        if (trusted_file_read(&pool, trust->copy, *name, &then) < 0 ||
            trusted_file_read(&pool, top, *name, &now) < 0 || then.length != now.length ||
            memcmp(then.bytes, now.bytes, now.length) != 0)
            return *name;
    }
    return NULL;
}

static int remove_entry(const char *entry)
{
    SCOPED_FD dir = open(entry, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir >= 0)
        tree_empty(dir);
    return rmdir(entry);
}

static int write_entry(struct pool *pool, const struct trust *trust, const trusted_files *files)
{
    list_each(file, *files) {
        const char *path = path_join(pool, trust->copy, file->name);
        if (state_make_dirs(path_parent(pool, path)) < 0 ||
            file_create(AT_FDCWD, path, file->is_executable ? 0500 : 0400, file->bytes,
                        file->length) < 0)
            return -1;
    }
    strings fields = {0};
    list_add(pool, fields, pool_format(pool, "%jd", (intmax_t)trust->time));
    list_add(pool, fields, trust->checkout.dir);
    list_add(pool, fields, trust->checkout.top);
    if (trust->checkout.repository)
        list_add(pool, fields, trust->checkout.repository);
    return fields_write(AT_FDCWD, path_join(pool, trust->entry, "record"), FORMAT,
                        (const strings *const[]){&fields, &trust->names}, 2);
}

int trusted_draft(struct pool *pool, const char *state, const struct checkout *checkout,
                  const trusted_files *files, struct trust *draft, struct error *err)
{
    const char *store = NULL;
    if (find_store(pool, state, &store, err) < 0)
        return -1;
    char *entry = path_join(pool, store, DRAFT);
    if (state_make_dirs(store) < 0 || !mkdtemp(entry))
        return fail_errno(err, "cannot write in %s", store);
    *draft = (struct trust){*checkout, time(NULL), {0}, entry, path_join(pool, entry, "files")};
    list_each(file, *files)
        list_add(pool, draft->names, file->name);
    if (write_entry(pool, draft, files) == 0)
        return 0;
    error_set(err, ERROR_FAILED, errno, "cannot write in %s", store);
    (void)remove_entry(entry);
    return -1;
}

int trusted_commit(struct pool *pool, const struct trust *draft, struct error *err)
{
    const char *entry = state_file_for(pool, path_parent(pool, draft->entry), draft->checkout.dir);
    int result = renameat2(AT_FDCWD, draft->entry, AT_FDCWD, entry, RENAME_EXCHANGE);
    /* There is no earlier one, or the filesystem cannot exchange. */
    if (result < 0 && (errno == ENOENT || errno == EINVAL)) {
        (void)remove_entry(entry);
        result = rename(draft->entry, entry);
    }
    if (result < 0)
        error_set(err, ERROR_FAILED, errno, "cannot write %s", entry);
    (void)remove_entry(draft->entry);
    return result;
}

int trusted_remove(struct pool *pool, const struct trust *trust, struct error *err)
{
    /* The record goes first, so that no run finds it with half of its files. */
    if (unlink(path_join(pool, trust->entry, "record")) < 0 || remove_entry(trust->entry) < 0)
        return fail_errno(err, "cannot remove %s", trust->entry);
    return 0;
}
