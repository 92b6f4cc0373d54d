#include "programs/scan/history.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "programs/git/index.h"
#include "programs/scan/classify.h"
#include "programs/scan/dotenv.h"

int suspect_open(int directory, const char *path)
{
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = openat(directory, path, flags | O_NOATIME);
    return fd < 0 && errno == EPERM ? openat(directory, path, flags) : fd;
}

int suspect_reopen(struct suspect *suspect)
{
    if (!suspect->keeps_fd)
        return suspect_open(AT_FDCWD, suspect->path);
    if (suspect->fd < 0 && (suspect->fd = suspect_open(AT_FDCWD, suspect->path)) < 0)
        return -1;
    return lseek(suspect->fd, 0, SEEK_SET) < 0 ? -1 : dup(suspect->fd);
}

static uint64_t hash_of(const struct history *history, const struct secret *secret)
{
    uint64_t hash = 0;
    (void)crypto_shorthash((unsigned char *)&hash, (const unsigned char *)secret->start,
                           secret->length, history->key);
    return hash;
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

static void add_public(void *context, const struct secret *secret)
{
    struct history *history = context;
    list_add(history->pool, history->public, hash_of(history, secret));
}

struct tally {
    const struct history *history;
    size_t public;
    size_t private;
};

static void count_secret(void *context, const struct secret *secret)
{
    struct tally *tally = context;
    const struct history *history = tally->history;
    uint64_t hash = hash_of(history, secret);
    bool is_public =
        history->public.count > 0 &&
        bsearch(&hash, history->public.items, history->public.count, sizeof hash, compare_hashes);
    *(is_public ? &tally->public : &tally->private) += 1;
}

/* A .git that a workload wrote could name any repository, so it must lie in what is shown. */
static bool find_repository(const struct history *history, const char *path,
                            struct git_repository *repository)
{
    const struct scan_request *request = history->request;
    for (const char *top = path; !streq(top, "/");) {
        top = path_parent(history->pool, top);
        if (!git_repository_open(history->pool, NULL, top, repository))
            continue;
        if (path_within(request->roots.items[0].path, top) &&
            strings_contain(&request->git_outside, repository->gitdir))
            return true;
        return scan_root_of(request, repository->gitdir) &&
               scan_root_of(request, repository->common);
    }
    return false;
}

/* Git may have changed the ends of the lines in checking it out. */
static bool is_same_text(const struct buf *one, const struct buf *other)
{
    for (size_t i = 0, k = 0;; i++, k++) {
        i += i < one->length && starts_with(one->data + i, "\r\n");
        k += k < other->length && starts_with(other->data + k, "\r\n");
        if (i == one->length || k == other->length)
            return i == one->length && k == other->length;
        if (one->data[i] != other->data[k])
            return false;
    }
}

/* Returns false if git cannot give the id that the file would have as an object. */
static bool hash_file(const struct history *history, struct suspect *suspect,
                      const struct git_repository *repository, struct blob *blob)
{
    const struct scan_request *request = history->request;
    struct cat_file git = cat_file_new(request->git, &request->git_configs);
    SCOPED_FD fd = suspect_reopen(suspect);
    return cat_file_hash(&git, repository, fd, blob);
}

static bool file_holds(const struct history *history, struct suspect *suspect,
                       const struct git_repository *repository, const struct blob *committed)
{
    SCOPED(blob_free) struct blob own = {0};
    if (committed->is_too_large)
        return hash_file(history, suspect, repository, &own) && streq(own.id, committed->id);
    SCOPED_FD fd = suspect_reopen(suspect);
    return fd >= 0 && fd_read_all(fd, 2 * committed->content.length, &own.content) == 0 &&
           is_same_text(&own.content, &committed->content);
}

static void note_staged(struct history *history, struct suspect *suspect,
                        const struct git_repository *repository, const struct blob *committed)
{
    SCOPED(blob_free) struct blob staged = {0};
    const char *relative = path_beneath(suspect->path, repository->worktree);
    if (!cat_file_read(&history->git, ":0", relative, SCAN_MAX_BLOB_BYTES, &staged))
        return;
    suspect->is_tracked = true;
    bool is_secret =
        staged.is_too_large ||
        (staged.content.length > 0 &&
         (suspect->kind == SECRET_NAME || classify_text(staged.content.data, staged.content.length,
                                                        path_name(relative), NULL, NULL)));
    if (streq(staged.id, committed->id) || !is_secret)
        return;
    suspect->staged = pool_format(history->pool, "%s/objects/%.2s/%s", repository->common,
                                  staged.id, staged.id + 2);
}

static void ask_git(struct history *history, struct suspect *suspect,
                    const struct git_repository *repository)
{
    const struct scan_request *request = history->request;
    const char *relative = path_beneath(suspect->path, repository->worktree);
    SCOPED(blob_free) struct blob committed = {0};
    cat_file_use(&history->git, repository);
    if (cat_file_read(&history->git, "HEAD", relative, SCAN_MAX_BLOB_BYTES, &committed)) {
        const char *text = buf_text(&committed.content);
        size_t length = committed.content.length;
        suspect->is_tracked = true;
        suspect->is_source = file_holds(history, suspect, repository, &committed);
        if (suspect->is_source)
            return;
        (void)classify_text(text, length, path_name(relative), add_public, history);
        /* Only Landlock keeps git from following a planted link to somebody else's objects. */
        if (request->has_landlock && !committed.is_too_large && strlen(text) == length)
            suspect->committed = pool_copy(history->pool, text);
    }
    note_staged(history, suspect, repository, &committed);
}

static struct cache *cache_of(const struct history *history, const struct suspect *suspect)
{
    return history->caches ? &history->caches[suspect->root - history->request->roots.items] : NULL;
}

static void consult_repository(struct history *history, struct suspect *suspect,
                               const struct git_repository *repository)
{
    struct cache *cache = cache_of(history, suspect);
    struct stat index = {0};
    (void)stat(path_join(history->pool, repository->gitdir, "index"), &index);
    const char *name = path_name(suspect->path);
    uint64_t untracked = 0;
    if (cache) {
        uint64_t source = cache_hash(cache, TAG_SOURCE, name, &suspect->status, &index);
        suspect->is_source = cache_has(cache, source);
        suspect->if_source = suspect->is_source ? 0 : source;
        untracked = cache_hash(cache, TAG_UNTRACKED, name, &suspect->status, &index);
        if (suspect->is_source || cache_has(cache, untracked))
            return;
    }
    ask_git(history, suspect, repository);
    if (cache && !suspect->is_tracked && cat_file_works(&history->git))
        cache_add(cache, untracked, &suspect->status);
}

static bool was_masked(const struct scan_request *request, const char *path)
{
    return strings_sorted_contain(&request->remembered, path) ||
           strings_sorted_contain(&request->named, path);
}

/* A workload could plant a certificate beside a key, so a file that was masked before never counts
 * as a test's fixture. */
static void judge_by_history(struct history *history, struct suspect *suspect)
{
    /* Anything else in a reflog is from a commit's message, and so is in the history. */
    if (scan_is_reflog(suspect->path)) {
        suspect->is_source = suspect->kind != SECRET_LOGIN;
        return;
    }
    struct git_repository repository;
    bool is_in_repository = find_repository(history, suspect->path, &repository);
    suspect->is_source =
        !was_masked(history->request, suspect->path) &&
        is_test_fixture(suspect->root, suspect->path, suspect->kind, is_in_repository);
    if (!suspect->is_source && is_in_repository)
        consult_repository(history, suspect, &repository);
}

static bool read_secrets(struct suspect *suspect, secret_visitor *visit, void *context)
{
    SCOPED_FD fd = suspect_reopen(suspect);
    return fd >= 0 && classify_content(fd, 0, suspect->status.st_size, path_name(suspect->path),
                                       visit, context) >= 0;
}

static bool may_be_a_copy(const struct suspect *suspect)
{
    return !suspect->is_source && suspect->kind != SECRET_NAME;
}

/* An edit elsewhere in a file, or a build's copy of it, holds nothing that the source does not. */
static void clear_copies(struct history *history, suspect_list *suspects)
{
    list_each(suspect, *suspects) {
        if (suspect->is_source)
            (void)read_secrets(suspect, add_public, history);
    }
    if (history->public.count == 0)
        return;
    qsort(history->public.items, history->public.count, sizeof(uint64_t), compare_hashes);
    list_each(suspect, *suspects) {
        struct tally tally = {history, 0, 0};
        if (may_be_a_copy(suspect) && read_secrets(suspect, count_secret, &tally))
            suspect->is_source = tally.public > 0 && tally.private == 0;
    }
}

static int compare_suspects(const void *left, const void *right)
{
    return strcmp(((const struct suspect *)left)->path, ((const struct suspect *)right)->path);
}

void history_judge(struct history *history, suspect_list *suspects)
{
    const struct scan_request *request = history->request;
    if (suspects->count == 0)
        return;
    if (getrandom(history->key, sizeof history->key, 0) != sizeof history->key)
        _exit(EXIT_REFUSED);
    history->git = cat_file_new(request->git, &request->git_configs);
    qsort(suspects->items, suspects->count, sizeof *suspects->items, compare_suspects);
    bool has_candidates = false;
    list_each(suspect, *suspects) {
        if (!suspect->is_source)
            judge_by_history(history, suspect);
        has_candidates |= may_be_a_copy(suspect);
    }
    cat_file_close(&history->git);
    if (has_candidates)
        clear_copies(history, suspects);
    list_each(suspect, *suspects) {
        if (suspect->is_source && suspect->if_source)
            cache_add(cache_of(history, suspect), suspect->if_source, &suspect->status);
    }
}

/* The repository's configuration gives the size of its hashes, but trying both is simpler. */
void history_find_tracked(const struct history *history, const strings *paths, strings *tracked)
{
    static const size_t hash_sizes[] = {20, 32};
    const char *gitdir = "";
    git_index index = {0};
    list_each(path, *paths) {
        struct git_repository repository;
        if (!find_repository(history, *path, &repository))
            continue;
        if (!streq(gitdir, repository.gitdir)) {
            gitdir = repository.gitdir;
            index = (git_index){0};
            for (size_t i = 0; i < COUNT(hash_sizes) && index.count == 0; i++)
                index = git_index_read(history->pool, NULL,
                                       path_join(history->pool, gitdir, "index"), hash_sizes[i]);
        }
        const char *relative = path_beneath(*path, repository.worktree);
        if (git_index_find(&index, relative) || git_index_has_beneath(&index, relative))
            list_add(history->pool, *tracked, *path);
    }
}

static bool is_git_running(struct pool *pool, const struct git_repository *repository)
{
    enum {
        RECENT_SECONDS = 5
    };
    struct stat index;
    return access(path_join(pool, repository->gitdir, "index.lock"), F_OK) == 0 ||
           (stat(path_join(pool, repository->gitdir, "index"), &index) == 0 &&
            index.st_ctim.tv_sec + RECENT_SECONDS > time(NULL));
}

/* The file is read only if git is running, since another run's monitor would take this read for
 * its own command's. */
static bool is_being_checked_out(struct history *history, struct suspect *suspect)
{
    struct git_repository repository;
    SCOPED(blob_free) struct blob own = {0};
    if (!find_repository(history, suspect->path, &repository) ||
        !is_git_running(history->pool, &repository) ||
        !hash_file(history, suspect, &repository, &own))
        return false;
    cat_file_use(&history->git, &repository);
    bool has_it = cat_file_has(&history->git, own.id);
    cat_file_close(&history->git);
    return has_it;
}

void history_judge_late(struct history *history, struct suspect *suspect,
                        const suspect_list *sources)
{
    suspect_list all = {0};
    list_add(history->pool, all, *suspect);
    list_each(source, *sources) {
        struct suspect now = {source->path, source->root, .fd = -1, .is_source = true};
        if (suspect->kind != SECRET_NAME && lstat(now.path, &now.status) == 0 &&
            timespec_ns(now.status.st_ctim) == timespec_ns(source->status.st_ctim))
            list_add(history->pool, all, now);
    }
    history_judge(history, &all);
    list_each(each, all) {
        if (each->keeps_fd)
            *suspect = *each;
    }
    if (!suspect->is_source && !was_masked(history->request, suspect->path))
        suspect->is_source = is_being_checked_out(history, suspect);
}

/* Git cannot do without its configuration or its logs, so only the lines with a secret go. */
static const char *without_secrets(struct pool *pool, struct suspect *suspect)
{
    SCOPED(buf_free) struct buf text = {0};
    SCOPED(buf_free) struct buf kept = {0};
    SCOPED_FD fd = suspect_reopen(suspect);
    (void)fd_read_all(fd, SCAN_MAX_BLOB_BYTES, &text);
    strings lines = text_split(pool, buf_text(&text), "\n");
    list_each(line, lines) {
        if (!classify_text(*line, strlen(*line), "", NULL, NULL))
            buf_format(&kept, "%s\n", *line);
    }
    return pool_copy(pool, buf_text(&kept));
}

/* Returns NULL for a file that is too large or is no text, whose mask is then empty. */
static const char *keys_of(struct pool *pool, const struct scan_request *request,
                           struct suspect *suspect)
{
    SCOPED(buf_free) struct buf text = {0};
    SCOPED(buf_free) struct buf keys = {0};
    SCOPED_FD fd = suspect_reopen(suspect);
    if (fd < 0 || fd_read_all(fd, DOTENV_MAX_BYTES, &text) < 0 ||
        strlen(buf_text(&text)) < text.length)
        return NULL;
    dotenv_redact(buf_text(&text), &request->fixed_variables, &keys);
    return pool_copy(pool, buf_text(&keys));
}

/* A run could make a link called .env to any secret, so the target's own name decides first. */
static bool is_dotenv(const struct suspect *suspect)
{
    const char *name = path_name(suspect->path);
    if (name_is_secret(name) || name_needs_content(name))
        return text_matches(name, policy_dotenv_files);
    return suspect->link && text_matches(path_name(suspect->link), policy_dotenv_files);
}

struct finding suspect_finding(struct pool *pool, const struct scan_request *request,
                               struct suspect *suspect)
{
    bool is_git_file = scan_is_reflog(suspect->path) ||
                       (strstr(suspect->path, "/.git/") && ends_with(suspect->path, "/config"));
    const char *shown = is_git_file ? without_secrets(pool, suspect) : suspect->committed;
    if (!shown && suspect->kind == SECRET_NAME && !suspect->is_tracked && is_dotenv(suspect))
        shown = keys_of(pool, request, suspect);
    return (struct finding){
        .kind = FINDING_SECRET,
        .path = suspect->path,
        .secret = suspect->kind,
        .is_tracked = suspect->is_tracked,
        .data = shown,
        .length = shown ? strlen(shown) : 0,
    };
}
