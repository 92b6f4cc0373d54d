#include "programs/git/cat_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"

enum {
    GIT_MAX_SECONDS = 60 /* git would wait for ever on a FIFO among its files */
};

void git_exec(const char *program, const char *gitdir, const char *index, const char *const *words)
{
    /* For a shared repository git would call chmod, which the filter refuses. */
    static const char *const settings[] = {"core.fsmonitor=", "core.hooksPath=/dev/null",
                                           "core.bigFileThreshold=1m",
                                           "core.sharedRepository=umask"};
    struct pool pool = {0};
    const char *const environment[] = {
        "GIT_CONFIG_NOSYSTEM=1",
        "GIT_ATTR_NOSYSTEM=1",
        "GIT_NO_LAZY_FETCH=1",
        "GIT_NO_REPLACE_OBJECTS=1",
        pool_format(&pool, "GIT_DIR=%s", gitdir),
        pool_format(&pool, "GIT_WORK_TREE=%s", gitdir), /* git may not read the real one */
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

struct cat_file cat_file_new(const char *program, const strings *configs)
{
    return (struct cat_file){program, configs, .process = HELPER_UNSET, .requests = -1};
}

struct invocation {
    const char *program;
    const char *gitdir;
    const char *const *words;
    int streams[2];
};

static int run_git(void *data, int channel)
{
    (void)channel;
    const struct invocation *call = data;
    if (dup2(call->streams[0], STDIN_FILENO) < 0 || dup2(call->streams[1], STDOUT_FILENO) < 0)
        return EXIT_REFUSED;
    git_exec(call->program, call->gitdir, "index", call->words);
}

static void start(struct cat_file *git, const struct git_repository *repository, int input,
                  const char *const *words)
{
    SCOPED(pool_free) struct pool pool = {0};
    int out[2] = {-1, -1};
    if (!git->program || input < 0 || pipe2(out, O_CLOEXEC) < 0)
        return;
    struct invocation call = {git->program, repository->gitdir, words, {input, out[1]}};
    struct helper_request request = {
        .name = "astbox-git",
        .confinement = CONFINE_READ,
        .access.program = git->program,
        .main = run_git,
        .data = &call,
        .keep = call.streams,
        .keep_count = COUNT(call.streams),
        .has_no_channel = true,
        .stays_in_session = true,
    };
    list_add(&pool, request.access.readable, repository->gitdir);
    list_add(&pool, request.access.readable, repository->common);
    list_each(path, *git->configs)
        list_add(&pool, request.access.readable, *path);
    if (helper_start(&request, &git->process, &(struct error){0}) == 0)
        git->replies = fdopen(out[0], "r");
    fd_close(&out[1]);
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
    (void)helper_wait(&git->process);
    *git = cat_file_new(git->program, git->configs);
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
