/* The confined process that makes the search before a run. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sched.h>

#include "common/checked.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/pattern.h"
#include "common/policies.h"
#include "common/protected.h"
#include "common/resolve.h"
#include "common/text.h"
#include "programs/scan/classify.h"
#include "programs/scan/history.h"
#include "programs/scan/traverse.h"
#include "programs/scan/watches.h"

enum {
    CLOSES_BETWEEN_READS = 512, /* the scan's own events must not fill inotify's queue */
    JOURNAL_BUFFER_BYTES = 64 * 1024,
};

struct scanner {
    const struct scan_request *request;
    int channel;
    struct cache *caches;

    pthread_mutex_t lock; /* over the channel and what follows */
    struct pool pool;
    suspect_list suspects;
    strings homes;
    strings links;           /* with a secret's name */
    suspect_list multilinks; /* masked files that another hard link would show */
    struct buf journal;
    unsigned closes;
};

static void report(void *context, const struct finding *finding)
{
    struct scanner *scanner = context;
    pthread_mutex_lock(&scanner->lock);
    finding_send(scanner->channel, finding);
    pthread_mutex_unlock(&scanner->lock);
}

/* NAME is relative to DIRECTORY, or absolute. */
static void report_entry(struct scanner *scanner, const struct scan_dir *directory,
                         const char *name, struct finding finding)
{
    SCOPED(pool_free) struct pool pool = {0};
    finding.path = path_join(&pool, directory->path, name);
    report(scanner, &finding);
}

static void flush_journal(struct scanner *scanner)
{
    struct buf *journal = &scanner->journal;
    if (journal->length == 0)
        return;
    finding_send(scanner->channel, &(struct finding){FINDING_JOURNAL, "/", .data = journal->data,
                                                     .length = journal->length});
    buf_resize(journal, 0);
}

static void add_to_journal(struct scanner *scanner, struct journal_record record, const void *bytes)
{
    buf_add_n(&scanner->journal, &record, sizeof record);
    buf_add_n(&scanner->journal, bytes, record.length);
    if (scanner->journal.length >= JOURNAL_BUFFER_BYTES)
        flush_journal(scanner);
}

static void keep_change(void *scanner, const struct inotify_event *event)
{
    if (!(event->mask & IN_CLOSE_NOWRITE))
        add_to_journal(scanner,
                       (struct journal_record){JOURNAL_EVENT, .length = sizeof *event + event->len},
                       event);
}

static void empty_queue(struct scanner *scanner)
{
    while (watches_read(scanner->request->inotify, keep_change, scanner))
        continue;
}

static void count_close(struct scanner *scanner)
{
    pthread_mutex_lock(&scanner->lock);
    if (++scanner->closes % CLOSES_BETWEEN_READS == 0)
        empty_queue(scanner);
    pthread_mutex_unlock(&scanner->lock);
}

static void enter(void *context, const struct scan_dir *directory)
{
    struct scanner *scanner = context;
    if (!scanner->request->is_monitored)
        return;
    struct journal_record record = {
        .kind = JOURNAL_DIRECTORY,
        .watch = directory->watch,
        .device = directory->status.st_dev,
        .inode = directory->status.st_ino,
        .length = strlen(directory->path) + 1,
    };
    pthread_mutex_lock(&scanner->lock);
    add_to_journal(scanner, record, directory->path);
    pthread_mutex_unlock(&scanner->lock);
    count_close(scanner);
}

static void add_suspect(struct scanner *scanner, const struct scan_dir *directory, const char *name,
                        struct suspect suspect)
{
    pthread_mutex_lock(&scanner->lock);
    suspect.path = path_join(&scanner->pool, directory->path, name);
    suspect.root = directory->root;
    suspect.fd = -1;
    if (scan_root_of(scanner->request, suspect.path) &&
        !text_matches(suspect.path, policy_public_files))
        list_add(&scanner->pool, scanner->suspects, suspect);
    pthread_mutex_unlock(&scanner->lock);
}

/* Returns the kind of secret in the file; or -1, after reporting any failure that matters. */
static int read_file(struct scanner *scanner, const struct scan_dir *directory, const char *name,
                     const struct stat *status)
{
    SCOPED_FD fd = suspect_open(directory->fd, name);
    int kind = fd < 0 ? -1 : classify_content(fd, 0, status->st_size, path_name(name), NULL, NULL);
    int code = errno;
    count_close(scanner);
    if (kind >= 0)
        return kind;
    if (code == EACCES && directory->root->is_writable && status->st_uid == geteuid())
        report_entry(scanner, directory, name, (struct finding){FINDING_CLOSED, .code = code});
    else if (!checked_is_answer(code))
        report_entry(scanner, directory, name, (struct finding){FINDING_UNREAD, .code = code});
    return -1;
}

static void examine_file(struct scanner *scanner, const struct scan_dir *directory,
                         const char *name, const struct stat *status)
{
    struct cache *cache = &scanner->caches[directory->root - scanner->request->roots.items];
    const char *base = path_name(name);
    int kind = SECRET_NONE;
    while (kind < SECRET_KIND_COUNT &&
           !cache_has(cache, cache_hash(cache, (unsigned)kind, base, status, NULL)))
        kind++;
    if (kind == SECRET_KIND_COUNT) {
        kind = name_is_secret(base) ? SECRET_NAME : read_file(scanner, directory, name, status);
        if (kind >= 0)
            cache_add(cache, cache_hash(cache, (unsigned)kind, base, status, NULL), status);
    }
    if (kind > 0)
        add_suspect(scanner, directory, name, (struct suspect){.status = *status, .kind = kind});
}

static void note_protected(struct scanner *scanner, const struct scan_dir *directory,
                           const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = path_join(&pool, directory->path, name);
    if (directory->root->is_requested && path_within(path, directory->root->path) &&
        protected_link_reason(path_beneath(path, directory->root->path)))
        report(scanner, &(struct finding){.kind = FINDING_PROTECTED, path});
}

static void examine(struct scanner *scanner, const struct scan_dir *directory, const char *name)
{
    struct stat status;
    if (fstatat(directory->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        if (!checked_is_answer(errno))
            report_entry(scanner, directory, name, (struct finding){FINDING_UNREAD, .code = errno});
        return;
    }
    if (status.st_nlink > 1 && directory->depth > 0)
        note_protected(scanner, directory, name);
    if (S_ISSOCK(status.st_mode)) {
        report_entry(scanner, directory, name, (struct finding){.kind = FINDING_SOCKET});
    } else if (S_ISFIFO(status.st_mode)) {
        enum secret_kind secret = name_is_secret(path_name(name)) ? SECRET_NAME : SECRET_NONE;
        report_entry(scanner, directory, name, (struct finding){FINDING_FIFO, .secret = secret});
    } else if (S_ISREG(status.st_mode) && status.st_size > 0 &&
               (!directory->root->is_public || (status.st_mode & S_IROTH))) {
        examine_file(scanner, directory, name, &status);
    }
}

static void note_repository(struct scanner *scanner, const struct scan_dir *directory,
                            const char *name)
{
    SCOPED(pool_free) struct pool pool = {0};
    if (streq(name, ".git"))
        report(scanner, &(struct finding){.kind = FINDING_CHECKOUT, directory->path});
    if (streq(name, "HEAD") && git_is_gitdir(&pool, directory->path))
        report(scanner, &(struct finding){.kind = FINDING_GITDIR, directory->path});
    if (directory->depth == 0 && text_matches(name, policy_signs_of_a_home)) {
        pthread_mutex_lock(&scanner->lock);
        strings_add_once(&scanner->pool, &scanner->homes, directory->root->path);
        pthread_mutex_unlock(&scanner->lock);
    }
}

static void visit(void *context, const struct scan_dir *directory, const char *name,
                  unsigned char type)
{
    struct scanner *scanner = context;
    if (directory->root->is_requested) {
        note_repository(scanner, directory, name);
        if (type == DT_LNK || directory->depth == 0)
            note_protected(scanner, directory, name);
    }
    if (type == DT_LNK && name_is_secret(name)) {
        pthread_mutex_lock(&scanner->lock);
        list_add(&scanner->pool, scanner->links, path_join(&scanner->pool, directory->path, name));
        pthread_mutex_unlock(&scanner->lock);
    } else if (type != DT_LNK && type != DT_DIR) {
        examine(scanner, directory, name);
    }
}

static struct suspect *find_suspect(const struct scanner *scanner, const char *path)
{
    list_each(suspect, scanner->suspects) {
        if (streq(suspect->path, path))
            return suspect;
    }
    return NULL;
}

/* For a file that the walk may have skipped. IS_NAMED makes it a secret whatever it holds. */
static void examine_path(struct scanner *scanner, const char *path, bool is_named)
{
    struct suspect *known = find_suspect(scanner, path);
    struct resolved file;
    if ((known && (!is_named || known->kind == SECRET_NAME)) ||
        resolve_path(&scanner->pool, path, &file) < 0 || strlen(file.path) >= PATH_MAX)
        return;
    struct scan_dir top = {"/", scan_root_of(scanner->request, file.path), 0, -1, AT_FDCWD, {0}};
    if (!top.root)
        return;
    known = find_suspect(scanner, file.path);
    if (is_named && file.links.count > 0 &&
        (!file.exists || (S_ISREG(file.status.st_mode) && file.status.st_size == 0)))
        report(scanner, &(struct finding){.kind = FINDING_LINKED, file.path});
    else if (!file.exists)
        return;
    else if (known && is_named)
        *known = (struct suspect){known->path, known->root, known->status,
                                  SECRET_NAME, .fd = -1,    .link = path};
    else if (is_named && S_ISFIFO(file.status.st_mode))
        report(scanner, &(struct finding){FINDING_FIFO, file.path, .secret = SECRET_NAME});
    else if (is_named && S_ISREG(file.status.st_mode) && file.status.st_size > 0)
        add_suspect(scanner, &top, file.path,
                    (struct suspect){.status = file.status, .kind = SECRET_NAME, .link = path});
    else if (!known)
        examine(scanner, &top, file.path);
}

/* Roots that are files, the targets of links with secret names, and what was masked before. */
static void examine_listed(struct scanner *scanner)
{
    const struct scan_request *request = scanner->request;
    list_each(root, request->roots) {
        struct stat status;
        if (lstat(root->path, &status) < 0 || S_ISDIR(status.st_mode))
            continue;
        int watch = request->is_monitored ? watch_add(request, root, root->path) : -1;
        enter(scanner, &(struct scan_dir){root->path, root, 0, watch, -1, status});
        examine_path(scanner, root->path, false);
    }
    list_each(path, scanner->links)
        examine_path(scanner, *path, true);
    list_each(path, request->named)
        examine_path(scanner, *path, !name_needs_content(path_name(*path)));
    list_each(path, request->remembered)
        examine_path(scanner, *path, false);
}

static void enter_for_links(void *scanner, const struct scan_dir *directory)
{
    (void)directory;
    count_close(scanner);
}

static void report_if_linked(void *context, const struct scan_dir *directory, const char *name,
                             unsigned char type)
{
    struct scanner *scanner = context;
    struct stat status;
    if (type != DT_REG || fstatat(directory->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    list_each(secret, scanner->multilinks) {
        if (secret->status.st_ino == status.st_ino && secret->status.st_dev == status.st_dev)
            report_entry(scanner, directory, name,
                         (struct finding){FINDING_SECRET, .secret = secret->kind});
    }
}

static void report_suspects(struct scanner *scanner)
{
    list_each(suspect, scanner->suspects) {
        if (suspect->is_source) {
            struct journal_record record = {JOURNAL_SOURCE,
                                            .changed_ns = timespec_ns(suspect->status.st_ctim),
                                            .length = strlen(suspect->path) + 1};
            if (scanner->request->is_monitored)
                add_to_journal(scanner, record, suspect->path);
            if (suspect->kind == SECRET_NAME)
                report(scanner, &(struct finding){.kind = FINDING_COMMITTED, suspect->path});
            continue;
        }
        struct finding finding = suspect_finding(&scanner->pool, scanner->request, suspect);
        report(scanner, &finding);
        if (suspect->staged)
            report(scanner,
                   &(struct finding){FINDING_SECRET, suspect->staged, .secret = SECRET_SETTING});
        if (suspect->status.st_nlink > 1)
            list_add(&scanner->pool, scanner->multilinks, *suspect);
    }
}

/* A file that is hidden must not show through another hard link either. */
static void add_hidden_multilinks(struct scanner *scanner)
{
    list_each(path, scanner->request->skipped) {
        struct suspect hidden = {*path, .kind = SECRET_SETTING};
        if (lstat(*path, &hidden.status) == 0 && S_ISREG(hidden.status.st_mode) &&
            hidden.status.st_nlink > 1)
            list_add(&scanner->pool, scanner->multilinks, hidden);
    }
}

static void add_globbed(struct pool *pool, const char *home, const char *pattern, strings *paths)
{
    strings patterns = pattern_expand(pool, home, pattern);
    list_each(each, patterns) {
        glob_t found = {0};
        (void)glob(*each, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            list_add(pool, *paths, pool_copy(pool, found.gl_pathv[i]));
        globfree(&found);
    }
}

/* The supervisor masks the usual places of credentials in a home, but for those that git tracks. */
static void report_home(struct scanner *scanner, const char *home)
{
    strings paths = {0};
    strings tracked = {0};
    policy_each(pattern, policy_credential_paths) {
        if (starts_with(*pattern, "~/"))
            add_globbed(&scanner->pool, home, *pattern + strlen("~/"), &paths);
    }
    history_find_tracked(&(struct history){.pool = &scanner->pool, scanner->request}, &paths,
                         &tracked);
    report(scanner, &(struct finding){.kind = FINDING_HOME, home});
    list_each(path, tracked)
        report(scanner, &(struct finding){.kind = FINDING_TRACKED, *path});
}

static unsigned count_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
}

int scanner_main(void *scan_request, int channel)
{
    const struct scan_request *request = scan_request;
    struct scanner scanner = {request, channel, .lock = PTHREAD_MUTEX_INITIALIZER};
    scanner.caches = pool_alloc(&scanner.pool, request->roots.count * sizeof *scanner.caches);
    for (size_t i = 0; i < request->roots.count; i++)
        cache_open(&scanner.caches[i], request->roots.items[i].cache);

    struct traversal walk = {request,         count_cpus(), &scanner,       enter,
                             visit,           report,       scanner.caches, request->is_monitored,
                             .is_late = false};
    struct scan_summary summary = traverse_roots(&walk);
    examine_listed(&scanner);
    history_judge(&(struct history){&scanner.pool, request, .caches = scanner.caches},
                  &scanner.suspects);
    report_suspects(&scanner);
    list_each(home, scanner.homes)
        report_home(&scanner, *home);
    add_hidden_multilinks(&scanner);
    if (scanner.multilinks.count > 0) {
        walk.caches = NULL;
        walk.adds_watches = false;
        walk.enter = enter_for_links;
        walk.visit = report_if_linked;
        (void)traverse_roots(&walk);
    }

    empty_queue(&scanner);
    flush_journal(&scanner);
    for (size_t i = 0; i < request->roots.count; i++)
        cache_send(&scanner.caches[i], request->roots.items[i].path, channel);
    report(&scanner, &(struct finding){FINDING_SUMMARY, "/", .summary = summary});
    return 0;
}
