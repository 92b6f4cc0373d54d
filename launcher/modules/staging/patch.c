#include "launcher/modules/staging/patch.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/text.h"
#include "common/tree.h"

#define REPOSITORY "patch"
#define COMMIT "commit refs/heads/%s\ncommitter astbox <> 0 +0000\ndata 0\n"

struct patcher {
    const struct stage *stage;
    const char *git;
    int repository;
    bool on_terminal;
    bool adds_protected_file;
    struct buf attributes;
};

/* A workload may have left a program of that name in a directory that it could write. */
static const char *find_git(struct pool *pool, const struct stage *stage)
{
    const char *search_path = getenv("PATH");
    strings dirs = text_split(pool, search_path ? search_path : "/usr/bin:/bin", ":");
    list_each(dir, dirs) {
        struct resolved git;
        if (**dir != '/' || !resolve_existing(pool, path_join(pool, *dir, "git"), &git))
            continue;
        bool is_planted = path_within_any(git.path, &stage->trees);
        list_each(link, git.links)
            is_planted |= path_within_any(link->path, &stage->trees);
        if (!is_planted && S_ISREG(git.status.st_mode) && access(git.path, X_OK) == 0)
            return git.path;
    }
    return NULL;
}

static int make_repository(struct patcher *patcher)
{
    static const char *const dirs[] = {"objects", "refs", "info"};
    static const char head[] = "ref: refs/heads/none\n";
    static const char config[] = "[core]\nbare = true\ncompression = 0\nprotectNTFS = false\n"
                                 "attributesFile = /dev/null\n[fastimport]\nunpackLimit = 0\n";
    (void)mkdirat(patcher->stage->fd, REPOSITORY, 0700);
    int fd = fd_open_beneath(patcher->stage->fd, REPOSITORY, O_RDONLY | O_DIRECTORY);
    if ((patcher->repository = fd) < 0)
        return -1;
    tree_empty(fd);
    array_each(dir, dirs) {
        if (mkdirat(fd, *dir, 0700) < 0)
            return -1;
    }
    if (file_create(fd, "HEAD", 0600, head, strlen(head)) < 0)
        return -1;
    return file_create(fd, "config", 0600, config, strlen(config));
}

/* Starts git with a pipe as its STREAM, and returns the other end. */
static int start_git(const struct patcher *patcher, const char *const *words, int stream,
                     pid_t *process)
{
    static const char *const environment[] = {"GIT_DIR=.", "GIT_CONFIG_NOSYSTEM=1",
                                              "GIT_ATTR_NOSYSTEM=1", "LC_ALL=C", NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    SCOPED_FD theirs = ends[stream];
    SCOPED_FD ours = ends[1 - stream];
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_addfchdir_np(&actions, patcher->repository) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, theirs, stream) != 0 ||
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) != 0)
        out_of_memory();
    int code = posix_spawn(process, patcher->git, &actions, NULL, (char *const *)words,
                           (char *const *)environment);
    posix_spawn_file_actions_destroy(&actions);
    errno = code;
    return code ? -1 : fd_take(&ours);
}

static bool ends_well(pid_t process)
{
    int status = 0;
    return TEMP_FAILURE_RETRY(waitpid(process, &status, 0)) == process && status == 0;
}

/* Like text_escape, but it keeps what only lays text out: tabs, form feeds and ends of lines. */
static void escape_content(struct buf *out, const char *text, size_t length)
{
    SCOPED(buf_free) struct buf piece = {0};
    for (size_t at = 0; at < length;) {
        size_t plain = strcspn(text + at, "\t\n\f\r");
        buf_add_n(&piece, text + at, plain);
        text_escape(out, buf_text(&piece));
        buf_resize(&piece, 0);
        if ((at += plain) == length)
            break;
        if (text[at] == '\0' || (text[at] == '\r' && text[at + 1] != '\n'))
            buf_format(out, "\\x%02x", text[at]);
        else
            buf_add_char(out, text[at]);
        at++;
    }
}

static bool could_steer(const struct buf *content)
{
    if (strlen(buf_text(content)) != content->length)
        return true;
    SCOPED(buf_free) struct buf escaped = {0};
    escape_content(&escaped, buf_text(content), content->length);
    return escaped.length != content->length;
}

/* As git quotes a path. In a PATTERN, what would be a wildcard is escaped first. */
static void add_quoted(struct buf *out, const char *path, bool is_pattern)
{
    buf_add(out, is_pattern ? "\"/" : "\"");
    for (const unsigned char *next = (const unsigned char *)path; *next; next++) {
        if (is_pattern && strchr("*?[\\", *next))
            buf_add(out, "\\\\");
        if (*next < ' ' || *next > '~' || strchr("\"\\", *next))
            buf_format(out, "\\%03o", *next);
        else
            buf_add_char(out, (char)*next);
    }
    buf_add(out, "\"");
}

/* `git apply` takes no path outside the directory that it is run in, and none in a repository. */
static bool belongs_in_patch(const struct stage *stage, const struct change *change)
{
    const char *workspace = stage->label.workspace;
    if (change->hold >= HOLD_BARRED || change->progress == PROGRESS_LANDED ||
        !path_within(change->path, workspace) || streq(change->path, workspace))
        return false;
    const char *relative = path_beneath(change->path, workspace) - 1;
    const char *name = path_name(relative);
    return !strcasestr(relative, "/.git/") && strcasecmp(name, ".git") != 0 &&
           !(S_ISLNK(change->after) && strcasecmp(name, ".gitmodules") == 0);
}

struct side {
    mode_t mode; /* 0 unless it is a file or a link */
    struct buf content;
};

static void side_free(struct side *side)
{
    buf_free(&side->content);
}

static int read_sides(const struct stage *stage, const struct change *change, struct side *before,
                      struct side *after)
{
    SCOPED_PLACE host = PLACE_UNSET;
    SCOPED_PLACE staged = PLACE_UNSET;
    struct stat now;
    if (place_open(AT_FDCWD, change->path, &host) < 0 || place_look(host, &now) < 0 ||
        change_open_staged(stage, change, &staged) < 0)
        return -1;
    before->mode = S_ISREG(now.st_mode) || S_ISLNK(now.st_mode) ? now.st_mode : 0;
    after->mode = change_has_content(change) ? change->after : 0;
    if (before->mode && place_read(host, PATCH_MAX_FILE_BYTES, &before->content) < 0)
        return -1;
    return after->mode ? place_read(staged, PATCH_MAX_FILE_BYTES, &after->content) : 0;
}

struct import {
    int pipe;
    size_t blobs;
    struct buf commits[2]; /* before, and after */
    size_t left_out;
};

static void import_free(struct import *import)
{
    fd_close(&import->pipe);
    array_each(commit, import->commits)
        buf_free(commit);
}

static int import_side(struct import *import, struct buf *commit, const char *path,
                       const struct side *side)
{
    if (!side->mode)
        return 0;
    const char *mode = S_ISLNK(side->mode) ? "120000" : side->mode & S_IXUSR ? "100755" : "100644";
    buf_format(commit, "M %s :%zu ", mode, ++import->blobs);
    add_quoted(commit, path, false);
    buf_add(commit, "\n");
    if (dprintf(import->pipe, "blob\nmark :%zu\ndata %zu\n", import->blobs, side->content.length) <
        0)
        return -1;
    return fd_write_all(import->pipe, side->content.data, side->content.length);
}

/* A patch that is piped may still end on a terminal, so it must be both exact and harmless. Returns
 * false for a link, which git never encodes. */
static bool make_harmless(struct patcher *patcher, const char *path, const struct side *side)
{
    if (patcher->on_terminal || !could_steer(&side->content))
        return true;
    add_quoted(&patcher->attributes, path, true);
    buf_add(&patcher->attributes, " -diff\n");
    return !S_ISLNK(side->mode);
}

static int import_change(struct patcher *patcher, struct import *import,
                         const struct change *change)
{
    const char *path = stage_show(patcher->stage, change->path);
    SCOPED(side_free) struct side before = {0};
    SCOPED(side_free) struct side after = {0};
    const char *problem =
        read_sides(patcher->stage, change, &before, &after) < 0 ? strerror(errno) : NULL;
    if (!problem &&
        !(make_harmless(patcher, path, &before) && make_harmless(patcher, path, &after)))
        problem = "it is a link, and has bytes that could steer a terminal";
    if (problem) {
        say("%s is left out of the patch: %s", path, problem);
        import->left_out++;
        return 0;
    }
    patcher->adds_protected_file |= change->hold == HOLD_PROTECTED && after.mode && !before.mode;
    if (import_side(import, &import->commits[0], path, &before) < 0)
        return -1;
    return import_side(import, &import->commits[1], path, &after);
}

static int import_all(struct patcher *patcher, const change_list *changes, size_t *left_out)
{
    static const char *const words[] = {"git", "fast-import", "--quiet", NULL};
    pid_t git = 0;
    SCOPED(import_free)
    struct import import = {.pipe = start_git(patcher, words, STDIN_FILENO, &git)};
    if (import.pipe < 0)
        return -1;
    buf_format(&import.commits[0], COMMIT, "before");
    buf_format(&import.commits[1], COMMIT, "after");
    bool sent = true;
    list_each(change, *changes) {
        if (sent && belongs_in_patch(patcher->stage, change))
            sent = import_change(patcher, &import, change) == 0;
    }
    array_each(commit, import.commits)
        sent = sent && fd_write_all(import.pipe, commit->data, commit->length) == 0;
    fd_close(&import.pipe);
    *left_out = import.left_out;
    if (!ends_well(git) || !sent)
        return -1;
    return file_create(patcher->repository, "info/attributes", 0600, patcher->attributes.data,
                       patcher->attributes.length);
}

/* Escaping changes nothing in a patch that is not for a terminal, unless git failed to encode. */
static int relay_lines(FILE *from)
{
    enum {
        BATCH_BYTES = 64 * 1024
    };
    SCOPED(buf_free) struct buf text = {0};
    char *line = NULL;
    size_t capacity = 0;
    int result = 0;
    for (ssize_t length = 1; result == 0 && length > 0;) {
        length = getline(&line, &capacity, from);
        escape_content(&text, line, length > 0 ? (size_t)length : 0);
        if (text.length > 0 && (length <= 0 || text.length >= BATCH_BYTES)) {
            result = fd_write_all(STDOUT_FILENO, text.data, text.length);
            buf_resize(&text, 0);
        }
    }
    free(line);
    return result;
}

/* A rename shows no content, and a new protected file is the one to read in full. */
static int print_difference(const struct patcher *patcher)
{
    const char *const words[] = {"git",
                                 "diff-tree",
                                 patcher->adds_protected_file ? "--no-renames" : "--find-renames",
                                 patcher->on_terminal ? "--patch" : "--binary",
                                 "before",
                                 "after",
                                 "--",
                                 NULL};
    pid_t git = 0;
    int fd = start_git(patcher, words, STDOUT_FILENO, &git);
    if (fd < 0)
        return -1;
    FILE *from = fdopen(fd, "r");
    if (!from)
        out_of_memory();
    int relayed = relay_lines(from);
    bool reader_left = relayed < 0 && errno == EPIPE;
    (void)fclose(from);
    return (ends_well(git) && relayed == 0) || reader_left ? 0 : -1;
}

static void patcher_close(struct patcher *patcher)
{
    buf_free(&patcher->attributes);
    if (patcher->repository >= 0) {
        tree_empty(patcher->repository);
        (void)unlinkat(patcher->stage->fd, REPOSITORY, AT_REMOVEDIR);
    }
    fd_close(&patcher->repository);
}

int patch_write(const struct stage *stage, const change_list *changes, struct error *err)
{
    bool is_needed = false;
    list_each(change, *changes)
        is_needed |= belongs_in_patch(stage, change);
    if (!is_needed)
        return 0;
    SCOPED(patcher_close)
    struct patcher patcher = {stage, find_git(stage->pool, stage), -1,
                              .on_terminal = isatty(STDOUT_FILENO)};
    if (!patcher.git)
        return fail(err, "the patch needs git, which is not on PATH; --summary does without");
    if (make_repository(&patcher) < 0)
        return fail_errno(err, "cannot write in %s", stage->dir);

    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL);
    size_t left_out = 0;
    (void)fd_write_all(STDOUT_FILENO, "\n", 1);
    if (import_all(&patcher, changes, &left_out) < 0 || print_difference(&patcher) < 0)
        return fail(err, "%s could not make the patch, or it could not be written", patcher.git);
    return left_out ? fail(err, "the patch is not whole; 'astbox apply' has no such limits") : 0;
}
