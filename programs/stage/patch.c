/* The patch, which git makes. Both sides of each change are fed to a repository of astbox's own,
 * with no checkout and nobody's settings, so nothing that a workload wrote can configure git. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/path.h"
#include "common/text.h"
#include "programs/stage/protocol.h"

#define COMMIT "commit refs/heads/%s\ncommitter astbox <> 0 +0000\ndata 0\n"

enum {
    PATCH_MAX_FILE_BYTES = 128 * 1024 * 1024
};

struct patcher {
    const struct stage *stage;
    const char *git;
    int channel;
    int repository;
    bool on_terminal;
    bool adds_protected_file;
    struct buf attributes;
};

static int make_repository(struct patcher *patcher)
{
    static const char *const dirs[] = {"objects", "refs", "info"};
    static const char head[] = "ref: refs/heads/none\n";
    static const char config[] = "[core]\nbare = true\ncompression = 0\nprotectNTFS = false\n"
                                 "attributesFile = /dev/null\n[fastimport]\nunpackLimit = 0\n";
    int fd = patcher->repository;
    array_each(dir, dirs) {
        if (mkdirat(fd, *dir, 0700) < 0)
            return -1;
    }
    if (file_create(fd, "HEAD", 0600, head, strlen(head)) < 0)
        return -1;
    return file_create(fd, "config", 0600, config, strlen(config));
}

/* Starts git with a pipe as its STREAM, and returns the other end. WORDS starts with its path. */
static int start_git(const struct patcher *patcher, const char *const *words, int stream,
                     struct helper *git)
{
    static const char *const environment[] = {"GIT_DIR=.", "GIT_CONFIG_NOSYSTEM=1",
                                              "GIT_ATTR_NOSYSTEM=1", "LC_ALL=C", NULL};
    const struct stage *stage = patcher->stage;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    SCOPED_FD theirs = ends[stream];
    SCOPED_FD ours = ends[1 - stream];
    struct program_request request = {words, environment,
                                      path_join(stage->pool, stage->dir, STAGE_PATCH_DIR),
                                      .streams = {-1, -1, -1}};
    request.streams[stream] = theirs;
    return helper_run_program(&request, git) < 0 ? -1 : fd_take(&ours);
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

static bool has_control_bytes(const struct buf *content)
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
    if (place_open(AT_FDCWD, change->path, &host) < 0 || place_stat(host, &now) < 0 ||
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

/* A patch that is piped may still reach a terminal, so a file with control bytes is marked as
 * binary, which git encodes. Returns false for a link, which git never encodes. */
static bool mark_if_unsafe(struct patcher *patcher, const char *path, const struct side *side)
{
    if (patcher->on_terminal || !has_control_bytes(&side->content))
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
        !(mark_if_unsafe(patcher, path, &before) && mark_if_unsafe(patcher, path, &after)))
        problem = "it is a link, and has bytes that could steer a terminal";
    if (problem) {
        const char *text =
            pool_format(patcher->stage->pool, "%s is left out of the patch: %s", path, problem);
        return stage_send(patcher->channel, (struct stage_reply){STAGE_LEFT_OUT, .text = text});
    }
    patcher->adds_protected_file |= change->hold == HOLD_PROTECTED && after.mode && !before.mode;
    if (import_side(import, &import->commits[0], path, &before) < 0)
        return -1;
    return import_side(import, &import->commits[1], path, &after);
}

static int import_all(struct patcher *patcher, const change_list *changes)
{
    const char *const words[] = {patcher->git, "fast-import", "--quiet", NULL};
    struct helper git = HELPER_UNSET;
    SCOPED(import_free)
    struct import import = {.pipe = start_git(patcher, words, STDIN_FILENO, &git)};
    if (import.pipe < 0)
        return -1;
    buf_format(&import.commits[0], COMMIT, "before");
    buf_format(&import.commits[1], COMMIT, "after");
    bool sent = true;
    list_each(change, *changes) {
        if (sent && change_belongs_in_patch(patcher->stage, change))
            sent = import_change(patcher, &import, change) == 0;
    }
    array_each(commit, import.commits)
        sent = sent && fd_write_all(import.pipe, commit->data, commit->length) == 0;
    fd_close(&import.pipe);
    if (helper_wait(&git) != 0 || !sent)
        return -1;
    return file_create(patcher->repository, "info/attributes", 0600, patcher->attributes.data,
                       patcher->attributes.length);
}

/* Sends TEXT, and empties it. */
static int send_output(int channel, struct buf *text)
{
    for (size_t at = 0; at < text->length; at += STAGE_MAX_OUTPUT_BYTES) {
        SCOPED(pool_free) struct pool pool = {0};
        const char *part =
            pool_copy_n(&pool, text->data + at, MIN(text->length - at, STAGE_MAX_OUTPUT_BYTES));
        if (stage_send(channel, (struct stage_reply){STAGE_OUTPUT, .text = part}) < 0)
            return -1;
    }
    buf_resize(text, 0);
    return 0;
}

/* Escaping changes nothing in a patch that is not for a terminal, unless git failed to encode. */
static int relay_lines(FILE *from, int channel)
{
    SCOPED(buf_free) struct buf text = {0};
    char *line = NULL;
    size_t capacity = 0;
    int result = 0;
    for (ssize_t length = 1; result == 0 && length > 0;) {
        length = getline(&line, &capacity, from);
        escape_content(&text, line, length > 0 ? (size_t)length : 0);
        if (text.length > 0 && (length <= 0 || text.length >= STAGE_MAX_OUTPUT_BYTES))
            result = send_output(channel, &text);
    }
    free(line);
    return result;
}

/* A rename shows no content, so none is detected if there is a new protected file to read. */
static int send_difference(const struct patcher *patcher)
{
    const char *const words[] = {patcher->git,
                                 "diff-tree",
                                 patcher->adds_protected_file ? "--no-renames" : "--find-renames",
                                 patcher->on_terminal ? "--patch" : "--binary",
                                 "before",
                                 "after",
                                 "--",
                                 NULL};
    struct helper git = HELPER_UNSET;
    int fd = start_git(patcher, words, STDOUT_FILENO, &git);
    if (fd < 0)
        return -1;
    FILE *from = fdopen(fd, "r");
    if (!from)
        out_of_memory();
    int relayed = relay_lines(from, patcher->channel);
    (void)fclose(from);
    return helper_wait(&git) == 0 && relayed == 0 ? 0 : -1;
}

int stage_patch_main(void *data, int channel)
{
    const struct stage_request *request = data;
    const struct stage *stage = request->stage;
    struct patcher patcher = {stage, request->git, channel,
                              fd_open_beneath(stage->fd, STAGE_PATCH_DIR, O_PATH | O_DIRECTORY),
                              .on_terminal = request->on_terminal};
    struct error err;
    if (patcher.repository < 0 || make_repository(&patcher) < 0)
        error_set(&err, ERROR_FAILED, errno, "cannot write in %s", stage->dir);
    else if (import_all(&patcher, request->changes) < 0 || send_difference(&patcher) < 0)
        error_set(&err, ERROR_FAILED, 0, "%s could not make the patch", request->git);
    else
        return stage_send(channel, (struct stage_reply){.kind = STAGE_END}) < 0;
    return stage_send(channel, (struct stage_reply){STAGE_FAILURE, .text = err.text}) < 0;
}
