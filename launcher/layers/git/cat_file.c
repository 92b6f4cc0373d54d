#include "launcher/layers/git/cat_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "launcher/sandbox/helper.h"

enum {
    GIT_MAX_SECONDS = 60 /* it would wait for ever on a FIFO among its files */
};

void git_exec(const char *program, const char *gitdir, const char *index, const char *const *words)
{
    static const char *const settings[] = {"core.fsmonitor=", "core.hooksPath=/dev/null",
                                           "core.bigFileThreshold=1m"};
    struct pool pool = {0};
    const char *const environment[] = {
        "GIT_CONFIG_NOSYSTEM=1",
        "GIT_ATTR_NOSYSTEM=1",
        "GIT_NO_LAZY_FETCH=1",
        "GIT_NO_REPLACE_OBJECTS=1",
        pool_format(&pool, "GIT_DIR=%s", gitdir),
        pool_format(&pool, "GIT_WORK_TREE=%s", gitdir), /* the real one is out of its reach */
        pool_format(&pool, "GIT_INDEX_FILE=%s/%s", gitdir, index),
        NULL,
    };
    strings all = {0};
    list_add(&pool, all, program);
    array_each(setting, settings) {
        list_add(&pool, all, "-c");
        list_add(&pool, all, *setting);
    }
    for (; *words; words++)
        list_add(&pool, all, *words);
    (void)alarm(GIT_MAX_SECONDS);
    if (chdir(gitdir) == 0)
        execve(program, (char *const *)all.items, (char *const *)environment);
    _exit(EXIT_NOT_FOUND);
}

struct cat_file cat_file_new(const char *program, int landlock_abi, const strings *configs)
{
    return (struct cat_file){program, landlock_abi, configs, .requests = -1};
}

static _Noreturn void become_git(const struct cat_file *git,
                                 const struct git_repository *repository, int input, int output,
                                 const char *const *words)
{
    struct pool pool = {0};
    struct helper_access access = {.program = git->program};
    list_add(&pool, access.readable, repository->gitdir);
    list_add(&pool, access.readable, repository->common);
    list_each(path, *git->configs)
        list_add(&pool, access.readable, *path);
    if (dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        fd_close_others(NULL, 0) < 0 || helper_restrict_files(git->landlock_abi, &access) < 0)
        _exit(EXIT_REFUSED);
    git_exec(git->program, repository->gitdir, "index", words);
}

static void start(struct cat_file *git, const struct git_repository *repository, int input,
                  const char *const *words)
{
    int out[2] = {-1, -1};
    if (git->program && input >= 0 && pipe2(out, O_CLOEXEC) == 0 && (git->process = fork()) == 0)
        become_git(git, repository, input, out[1], words);
    fd_close(&out[1]);
    git->replies = git->process > 0 ? fdopen(out[0], "r") : NULL;
    if (!git->replies)
        fd_close(&out[0]);
}

void cat_file_use(struct cat_file *git, const struct git_repository *repository)
{
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
    if (git->gitdir && streq(git->gitdir, repository->gitdir) &&
        now_ms - git->started_ms < GIT_MAX_SECONDS * 1000 / 4)
        return;
    cat_file_close(git);
    int in[2] = {-1, -1};
    (void)!pipe2(in, O_CLOEXEC);
    git->gitdir = repository->gitdir;
    git->started_ms = now_ms;
    git->requests = in[1];
    start(git, repository, in[0], (const char *[]){"cat-file", "--batch", NULL});
    fd_close(&in[0]);
}

bool cat_file_works(const struct cat_file *git)
{
    return git->replies && !feof(git->replies) && !ferror(git->replies);
}

void cat_file_close(struct cat_file *git)
{
    fd_close(&git->requests);
    if (git->replies)
        (void)fclose(git->replies);
    if (git->process > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(git->process, NULL, 0));
    *git = cat_file_new(git->program, git->landlock_abi, git->configs);
}

/* What is over LIMIT is read and dropped, so that the next reply can be read. */
static bool read_content(FILE *replies, size_t size, size_t limit, struct blob *blob)
{
    blob->is_too_large = size > limit;
    char bytes[BUFSIZ];
    for (size_t left = size, got = 0; left > 0; left -= got) {
        got = fread(bytes, 1, left < sizeof bytes ? left : sizeof bytes, replies);
        if (got == 0)
            return false;
        if (!blob->is_too_large)
            buf_add_n(&blob->content, bytes, got);
    }
    return getc(replies) == '\n';
}

static bool read_object(struct cat_file *git, const char *name, size_t limit, struct blob *blob)
{
    SCOPED(buf_free) struct buf line = {0};
    buf_format(&line, "%s\n", name);
    if (!cat_file_works(git) || strpbrk(name, "\r\n"))
        return false;
    (void)fd_write_all(git->requests, line.data, line.length); /* if it fails, so does the read */

    /* The reply is "ID TYPE SIZE", or the request followed by " missing". */
    size_t room = line.length + 2 * sizeof blob->id;
    const char *reply = fgets(buf_reserve(&line, room), (int)room, git->replies);
    size_t id_length = reply ? strspn(reply, "0123456789abcdef") : 0;
    if (id_length == 0 || reply[id_length] != ' ' || id_length >= sizeof blob->id ||
        !isdigit((unsigned char)strrchr(reply, ' ')[1]) ||
        !read_content(git->replies, strtoull(strrchr(reply, ' '), NULL, 10), limit, blob) ||
        !starts_with(reply + id_length, " blob "))
        return false;
    memcpy(blob->id, reply, id_length);
    return true;
}

bool cat_file_read(struct cat_file *git, const char *revision, const char *path, size_t limit,
                   struct blob *blob)
{
    SCOPED(pool_free) struct pool pool = {0};
    return read_object(git, pool_format(&pool, "%s:%s", revision, path), limit, blob);
}

bool cat_file_has(struct cat_file *git, const char *id)
{
    SCOPED(blob_free) struct blob blob = {0};
    return read_object(git, id, 0, &blob);
}

bool cat_file_hash(struct cat_file *git, const struct git_repository *repository, int fd,
                   struct blob *blob)
{
    start(git, repository, fd, (const char *[]){"hash-object", "--stdin", NULL});
    bool has_id = git->replies && fgets(blob->id, sizeof blob->id, git->replies);
    blob->id[strcspn(blob->id, "\n")] = '\0';
    cat_file_close(git);
    return has_id;
}

void blob_free(struct blob *blob)
{
    buf_free(&blob->content);
}
