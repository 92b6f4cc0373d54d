/* The patch, which git makes. Both sides of each change are fed to a repository of astbox's own,
 * with no checkout and nobody's settings, so nothing that a workload wrote can configure git. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/text.h"
#include "programs/patch/protocol.h"

#define COMMIT "commit refs/heads/%s\ncommitter astbox <> 0 +0000\ndata 0\n"

struct patcher {
    const struct patch_request *request;
    int channel;
    int repository;
    bool adds_file_to_review;
    struct buf attributes;
};

static int send_reply(int channel, enum patch_reply_kind kind, const char *text)
{
    struct codec encoder = {0};
    patch_transfer_reply(&encoder, &(struct patch_reply){kind, text});
    return codec_send(&encoder, channel, -1);
}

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
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    SCOPED_FD theirs = ends[stream];
    SCOPED_FD ours = ends[1 - stream];
    struct program_request request = {words, environment, patcher->request->repository,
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

static void file_free(struct patch_file *file)
{
    buf_free(&file->before.content);
    buf_free(&file->after.content);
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
                       const struct patch_side *side)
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
static bool mark_if_unsafe(struct patcher *patcher, const char *path, const struct patch_side *side)
{
    if (patcher->request->on_terminal || !has_control_bytes(&side->content))
        return true;
    add_quoted(&patcher->attributes, path, true);
    buf_add(&patcher->attributes, " -diff\n");
    return !S_ISLNK(side->mode);
}

static int import_change(struct patcher *patcher, struct import *import, size_t index)
{
    const struct patch_source *source = &patcher->request->source;
    const char *path = source->name(source->data, index);
    if (!path)
        return 0;
    SCOPED(file_free) struct patch_file file = {0};
    const char *problem = source->read(source->data, index, &file);
    if (!problem && !(mark_if_unsafe(patcher, path, &file.before) &&
                      mark_if_unsafe(patcher, path, &file.after)))
        problem = "it is a link, and has bytes that could steer a terminal";
    if (problem) {
        SCOPED(buf_free) struct buf text = {0};
        buf_format(&text, "%s is left out of the patch: %s", path, problem);
        return send_reply(patcher->channel, PATCH_LEFT_OUT, text.data);
    }
    patcher->adds_file_to_review |= file.needs_review && file.after.mode && !file.before.mode;
    if (import_side(import, &import->commits[0], path, &file.before) < 0)
        return -1;
    return import_side(import, &import->commits[1], path, &file.after);
}

static int import_all(struct patcher *patcher)
{
    const char *const words[] = {patcher->request->git, "fast-import", "--quiet", NULL};
    struct helper git = HELPER_UNSET;
    SCOPED(import_free)
    struct import import = {.pipe = start_git(patcher, words, STDIN_FILENO, &git)};
    if (import.pipe < 0)
        return -1;
    buf_format(&import.commits[0], COMMIT, "before");
    buf_format(&import.commits[1], COMMIT, "after");
    bool sent = true;
    for (size_t i = 0; sent && i < patcher->request->source.count; i++)
        sent = import_change(patcher, &import, i) == 0;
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
    for (size_t at = 0; at < text->length; at += PATCH_MAX_OUTPUT_BYTES) {
        SCOPED(pool_free) struct pool pool = {0};
        const char *part =
            pool_copy_n(&pool, text->data + at, MIN(text->length - at, PATCH_MAX_OUTPUT_BYTES));
        if (send_reply(channel, PATCH_OUTPUT, part) < 0)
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
        if (text.length > 0 && (length <= 0 || text.length >= PATCH_MAX_OUTPUT_BYTES))
            result = send_output(channel, &text);
    }
    free(line);
    return result;
}

/* A rename shows no content, so none is detected if there is a new file to review. */
static int send_difference(const struct patcher *patcher)
{
    const char *const words[] = {patcher->request->git,
                                 "diff-tree",
                                 patcher->adds_file_to_review ? "--no-renames" : "--find-renames",
                                 patcher->request->on_terminal ? "--patch" : "--binary",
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

int patch_main(void *data, int channel)
{
    const struct patch_request *request = data;
    struct patcher patcher = {request, channel,
                              .repository =
                                  open(request->repository, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    struct error err;
    if (patcher.repository < 0 || make_repository(&patcher) < 0)
        error_set(&err, ERROR_FAILED, errno, "cannot write in %s", request->repository);
    else if (import_all(&patcher) < 0 || send_difference(&patcher) < 0)
        error_set(&err, ERROR_FAILED, 0, "%s could not make the patch", request->git);
    else
        return send_reply(channel, PATCH_END, NULL) < 0;
    return send_reply(channel, PATCH_FAILURE, err.text) < 0;
}
