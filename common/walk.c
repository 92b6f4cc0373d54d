#include "common/walk.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/pool.h"

enum {
    MAX_THREADS = 8,
    DIRS_WORTH_A_THREAD = 32,
};

struct walk_item {
    struct walk_item *next;
    int depth;
    _Alignas(max_align_t) char bytes[]; /* the state, and then the path */
};

struct workers {
    struct walk *walk;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    unsigned busy;
    pthread_t threads[MAX_THREADS];
    unsigned thread_count;
    bool has_failed;
    int code;
};

/* Some filesystems give no type. */
static int add_entry(int fd, const struct dirent64 *entry, struct buf *listing)
{
    unsigned char type = entry->d_type;
    struct stat status;
    if (type == DT_UNKNOWN && checked_lstat_at(fd, entry->d_name, &status) == 0)
        type = IFTODT(status.st_mode);
    else if (type == DT_UNKNOWN && !checked_is_answer(errno))
        return -1;
    buf_add_char(listing, (char)type);
    buf_add_n(listing, entry->d_name, strlen(entry->d_name) + 1);
    return 0;
}

int listing_read(int fd, struct buf *listing)
{
    _Alignas(struct dirent64) char bytes[32 * 1024];
    for (;;) {
        ssize_t length = getdents64(fd, bytes, sizeof bytes);
        if (length == 0 || (length < 0 && errno == ENOENT)) /* removed since it was opened */
            return 0;
        if (length < 0)
            return checked_note_at(-1, fd, "");
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(bytes + at);
            at += entry->d_reclen;
            if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
                add_entry(fd, entry, listing) < 0)
                return -1;
        }
    }
}

static void append(struct walk_queue *queue, struct walk_queue more)
{
    if (more.first) {
        *(queue->first ? &queue->last->next : &queue->first) = more.first;
        queue->last = more.last;
    }
    queue->added += more.added;
}

static struct walk_item *add_item(struct walk_queue *queue, size_t state_size, const char *parent,
                                  const char *name)
{
    struct walk_item *item =
        calloc(1, sizeof *item + state_size + strlen(parent) + strlen(name) + 2);
    if (!item)
        out_of_memory();
    char *end = stpcpy(item->bytes + state_size, parent);
    if (*parent && end[-1] != '/')
        *end++ = '/';
    memcpy(end, name, strlen(name) + 1);
    append(queue, (struct walk_queue){item, item, 1});
    return item;
}

void *walk_add(struct walk *walk, const char *path)
{
    return add_item(&walk->queue, walk->state_size, "", path)->bytes;
}

void *walk_descend(struct walk_dir *dir, const char *name)
{
    size_t size = dir->walk->state_size;
    struct walk_item *item = add_item(&dir->children, size, *name == '/' ? "" : dir->path, name);
    item->depth = dir->depth + 1;
    return memcpy(item->bytes, dir->state, size);
}

static int open_with(struct walk_dir *dir, int flags)
{
    if (dir->fd >= 0)
        return 0;
    dir->fd = fd_open_beneath(dir->walk->root, dir->path, flags | O_DIRECTORY);
    dir->is_path_only = dir->fd >= 0 && flags == O_PATH;
    return dir->fd < 0 ? -1 : 0;
}

int walk_open(struct walk_dir *dir)
{
    return open_with(dir, O_PATH);
}

int walk_list(struct walk_dir *dir)
{
    if (open_with(dir, O_RDONLY) < 0)
        return -1;
    buf_free(&dir->listing);
    if (!dir->is_path_only)
        return listing_read(dir->fd, &dir->listing);
    SCOPED_FD readable = openat(dir->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return readable < 0 ? checked_note(-1, dir->path) : listing_read(readable, &dir->listing);
}

static void *work(void *data);

static void add_children(struct workers *workers, struct walk_queue children)
{
    struct walk *walk = workers->walk;
    if (walk->is_breadth_first) {
        append(&walk->queue, children);
    } else {
        append(&children, walk->queue);
        walk->queue = children;
    }
    size_t running = workers->thread_count + 1;
    if (walk->queue.first && running < MIN(walk->max_threads, MAX_THREADS) &&
        walk->queue.added > running * running * DIRS_WORTH_A_THREAD &&
        pthread_create(&workers->threads[workers->thread_count], NULL, work, workers) == 0)
        workers->thread_count++;
}

/* The lock is held on entry and on return, but not during the visit. */
static void visit_item(struct workers *workers, struct walk_item *item)
{
    const struct walk *walk = workers->walk;
    struct walk_dir dir = {item->bytes + walk->state_size, item->depth, item->bytes, .fd = -1,
                           .walk = walk};
    workers->busy++;
    pthread_mutex_unlock(&workers->lock);
    int result = walk->visit(walk->data, &dir);
    int code = errno;
    fd_close(&dir.fd);
    buf_free(&dir.listing);
    pthread_mutex_lock(&workers->lock);
    workers->busy--;
    if (result < 0 && !workers->has_failed) {
        workers->has_failed = true;
        workers->code = code;
    }
    add_children(workers, dir.children);
    pthread_cond_broadcast(&workers->changed);
}

static void *work(void *data)
{
    struct workers *workers = data;
    struct walk_queue *queue = &workers->walk->queue;
    pthread_mutex_lock(&workers->lock);
    while (queue->first || workers->busy > 0) {
        struct walk_item *item = queue->first;
        if (!item) {
            pthread_cond_wait(&workers->changed, &workers->lock);
            continue;
        }
        queue->first = item->next;
        if (!workers->has_failed)
            visit_item(workers, item);
        free(item);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

int walk_tree(struct walk *walk)
{
    struct workers workers = {walk, PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    (void)work(&workers);
    for (unsigned i = 0; i < workers.thread_count; i++)
        pthread_join(workers.threads[i], NULL);
    walk->queue = (struct walk_queue){0};
    errno = workers.code;
    return workers.has_failed ? -1 : 0;
}
