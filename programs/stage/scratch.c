#include "programs/stage/scratch.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/stored.h"
#include "programs/git/index.h"
#include "programs/stage/checkouts.h"

#define REPOSITORY STAGE_MERGED "/git"
#define SHARED_INDEX "sharedindex."

enum {
    MAX_BLOB_BYTES = 128 * 1024 * 1024,
    MAX_OUTPUT_BYTES = 512 * 1024 * 1024,
};

static bool succeeded(struct scratch *scratch, int result)
{
    if (result < 0 && !scratch->code)
        scratch->code = errno;
    return result >= 0;
}

static bool put_text(struct scratch *scratch, const char *name, const char *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    return succeeded(scratch, state_replace(scratch->stage->fd, path_join(&pool, REPOSITORY, name),
                                            text, strlen(text)));
}

static bool is_ready(struct scratch *scratch)
{
    static const char *const dirs[] = {REPOSITORY, REPOSITORY "/refs", REPOSITORY "/objects",
                                       REPOSITORY "/objects/info"};
    const struct stage *stage = scratch->stage;
    scratch->is_needed = true;
    if (scratch->can_write && !scratch->repository.gitdir) {
        const char *dir = path_join(stage->pool, stage->dir, REPOSITORY);
        scratch->repository = (struct git_repository){.gitdir = dir, .common = dir};
        scratch->reader = cat_file_new(scratch->git, &scratch->borrowed);
        array_each(each, dirs)
            (void)succeeded(scratch, mkdirat(stage->fd, *each, 0700));
        (void)put_text(scratch, "HEAD", "ref: refs/heads/none\n");
    }
    return scratch->can_write && !scratch->code;
}

unsigned scratch_add_result(struct scratch *scratch, const struct buf *content)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = pool_format(&pool, STAGE_MERGED "/%u", scratch->results + 1);
    if (!is_ready(scratch) || !succeeded(scratch, file_create(scratch->stage->fd, path, 0600,
                                                              content->data, content->length)))
        return 0;
    return ++scratch->results;
}

bool scratch_put(struct scratch *scratch, const char *name, const struct buf *content)
{
    SCOPED(pool_free) struct pool pool = {0};
    return is_ready(scratch) &&
           succeeded(scratch, state_replace(scratch->stage->fd, path_join(&pool, REPOSITORY, name),
                                            content->data, content->length));
}

bool scratch_get(struct scratch *scratch, const char *name, struct buf *content)
{
    SCOPED(pool_free) struct pool pool = {0};
    return file_read(scratch->stage->fd, path_join(&pool, REPOSITORY, name), MAX_OUTPUT_BYTES,
                     content) == 0;
}

bool scratch_borrow(struct scratch *scratch, const struct git_repository *checkout)
{
    const struct stage *stage = scratch->stage;
    struct pool *pool = stage->pool;
    if (!is_ready(scratch) || !scratch->git)
        return false;
    if (scratch->common && streq(scratch->common, checkout->common))
        return true;
    cat_file_close(&scratch->reader);
    scratch->common = checkout->common;
    scratch->hash_size = checkout_hash_size(checkout);
    scratch->borrowed = (strings){0};
    const char *objects = path_join(pool, checkout->common, "objects");
    size_t tree = stage_tree_of(stage, objects);
    list_add(pool, scratch->borrowed, objects);
    if (tree != SIZE_MAX)
        list_add(pool, scratch->borrowed,
                 path_join(pool, stage->dir, stage_path(pool, stage, tree, objects)));

    SCOPED(buf_free) struct buf alternates = {0};
    SCOPED(buf_free) struct buf shallow = {0};
    list_each(dir, scratch->borrowed)
        buf_format(&alternates, "%s\n", *dir);
    (void)host_read(path_join(pool, checkout->common, "shallow"), MAX_BLOB_BYTES, &shallow);
    return scratch_put(scratch, "objects/info/alternates", &alternates) &&
           scratch_put(scratch, "shallow", &shallow) &&
           put_text(scratch, "config",
                    pool_format(pool,
                                "[core]\nrepositoryFormatVersion = 1\nsplitIndex = false\n"
                                "commitGraph = false\nprotectNTFS = false\n"
                                "[extensions]\nobjectFormat = %s\n",
                                scratch->hash_size == 32 ? "sha256" : "sha1"));
}

/* A shared part is named by its content, so one that is there already is the right one. */
static void put_shared_index(struct scratch *scratch, const char *path, const struct change *change)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf content = {0};
    const char *name = path_name(path);
    if (starts_with(name, SHARED_INDEX) &&
        faccessat(scratch->stage->fd, path_join(&pool, REPOSITORY, name), F_OK, 0) < 0 &&
        (change ? change_read_staged(scratch->stage, change, GIT_INDEX_MAX_BYTES, &content)
                : host_read(path, GIT_INDEX_MAX_BYTES, &content)) == 0)
        (void)scratch_put(scratch, name, &content);
}

bool scratch_put_index(struct scratch *scratch, const struct git_repository *checkout,
                       const change_list *changes, const struct buf *content)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (!scratch_borrow(scratch, checkout))
        return false;
    cat_file_close(&scratch->reader);
    SCOPED_DIR dir = opendir(checkout->gitdir);
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));)
        put_shared_index(scratch, path_join(&pool, checkout->gitdir, entry->d_name), NULL);
    change_list staged = changes_beneath(changes, checkout->gitdir);
    list_each(change, staged) {
        if (S_ISREG(change->staged))
            put_shared_index(scratch, change->path, change);
    }
    if (content->length > 0)
        return scratch_put(scratch, "index", content);
    return unlinkat(scratch->stage->fd, REPOSITORY "/index", 0) == 0 || errno == ENOENT;
}

struct command {
    const struct scratch *scratch;
    const char *const *words;
    int streams[2];
};

static int run_command(void *data, int channel)
{
    (void)channel;
    const struct command *command = data;
    for (int stream = STDIN_FILENO; stream <= STDOUT_FILENO; stream++) {
        if (dup2(command->streams[stream], stream) < 0)
            helper_give_up();
    }
    if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){MAX_OUTPUT_BYTES, MAX_OUTPUT_BYTES}) < 0 &&
        errno != EPERM)
        helper_give_up();
    git_exec(command->scratch->git, command->scratch->repository.gitdir, "index", command->words);
}

/* Its streams are files, so that neither process can come to wait for the other. */
int scratch_git(struct scratch *scratch, const char *const *words, const struct buf *input,
                struct buf *output)
{
    int stage = scratch->stage->fd;
    if (!scratch_put(scratch, "input", input ? input : &(struct buf){0}) ||
        !scratch_put(scratch, "output", &(struct buf){0}) || !scratch->git)
        return -1;
    SCOPED_FD in = openat(stage, REPOSITORY "/input", O_RDONLY | O_CLOEXEC);
    SCOPED_FD out = openat(stage, REPOSITORY "/output", O_WRONLY | O_CLOEXEC);
    struct command command = {scratch, words, {in, out}};
    struct helper_request request = {"astbox-git",
                                     CONFINE_NONE, /* it inherits the review's */
                                     .main = run_command,
                                     .data = &command,
                                     .keep = command.streams,
                                     .keep_count = COUNT(command.streams),
                                     .has_no_channel = true,
                                     .stays_in_session = true};
    struct helper git;
    if (helper_start(&request, &git, &(struct error){0}) < 0)
        return -1;
    int status = helper_wait(&git);
    if (!WIFEXITED(status) || (output && !scratch_get(scratch, "output", output)))
        return -1;
    return WEXITSTATUS(status);
}

enum lookup scratch_read_blob(struct scratch *scratch, const char *commit, const char *path,
                              struct blob *blob)
{
    if (!is_ready(scratch) || !scratch->common || strpbrk(path, "\r\n"))
        return LOOKUP_FAILED;
    if (!*commit)
        return LOOKUP_MISSING;
    cat_file_use(&scratch->reader, &scratch->repository);
    if (cat_file_read(&scratch->reader, commit, path, MAX_BLOB_BYTES, blob))
        return blob->is_too_large ? LOOKUP_FAILED : LOOKUP_FOUND;
    return cat_file_works(&scratch->reader) ? LOOKUP_MISSING : LOOKUP_FAILED;
}

bool scratch_is_ancestor(struct scratch *scratch, const char *older, const char *newer)
{
    const char *const words[] = {"merge-base", "--is-ancestor", older, newer, NULL};
    return scratch_git(scratch, words, NULL, NULL) == 0;
}
