#include "common/process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"

struct process_entry {
    pid_t id;
    pid_t parent;
};

typedef LIST(struct process_entry) process_list;

struct walk {
    struct pool *pool;
    process_list found; /* the root, and then those found so far */
    process_list all;   /* only on a kernel that does not list a thread's children */
    bool is_complete;
};

int process_own_id(void)
{
    return getpid();
}

int process_open_handle(pid_t id)
{
    return (int)syscall(SYS_pidfd_open, id, 0);
}

int process_open(pid_t id)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d", id);
    return checked_note(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
}

/* The state and the parent follow the name, which ends at the last bracket. */
static const char *read_after_name(int dir, struct buf *text)
{
    enum {
        MAX_STAT_BYTES = 4096
    };
    const char *end =
        file_read(dir, "stat", MAX_STAT_BYTES, text) == 0 ? strrchr(buf_text(text), ')') : NULL;
    return end && strlen(end) > strlen(") S ") ? end + strlen(") ") : NULL;
}

pid_t process_parent(int dir)
{
    SCOPED(buf_free) struct buf text = {0};
    const char *fields = read_after_name(dir, &text);
    return fields ? (pid_t)strtol(fields + 1, NULL, 10) : -1;
}

/* Where /proc hides other users' processes the chain ends early, so ANCESTOR must be the user's. */
bool process_descends_from(int dir, pid_t ancestor)
{
    enum {
        MAX_ANCESTORS = 4096
    };
    pid_t above = process_parent(dir);
    for (int depth = 0; depth < MAX_ANCESTORS && above > 0 && above != ancestor; depth++) {
        SCOPED_FD next = process_open(above);
        /* If that one has just ended, the process has a new chain of ancestors. */
        bool has_ended = next < 0 && kill(above, 0) < 0 && errno == ESRCH;
        above = has_ended ? process_parent(dir) : next < 0 ? 0 : process_parent(next);
    }
    return above != 0;
}

bool process_is_own(pid_t id)
{
    while (id > 0 && id != getpid()) {
        SCOPED_FD dir = process_open(id);
        id = dir < 0 ? 0 : process_parent(dir);
    }
    return id > 0;
}

int process_last_cpu(int dir)
{
    enum {
        STATE_FIELD = 3,
        CPU_FIELD = 39
    };
    SCOPED(buf_free) struct buf text = {0};
    const char *field = read_after_name(dir, &text);
    for (int number = STATE_FIELD; field && number < CPU_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? (int)strtol(field, NULL, 10) : -1;
}

char process_state(int dir)
{
    SCOPED(buf_free) struct buf text = {0};
    const char *fields = read_after_name(dir, &text);
    return *(fields ? fields : "");
}

void process_signal(int dir, int signal_number)
{
    (void)syscall(SYS_pidfd_send_signal, dir, signal_number, NULL, 0);
}

static process_ids list_numbers(struct pool *pool, int parent, const char *path)
{
    process_ids numbers = {0};
    SCOPED_DIR dir = dir_from_fd(
        checked_note_at(openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), parent, path));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            list_add(pool, numbers, id);
    }
    return numbers;
}

static process_list list_all(struct pool *pool)
{
    process_list all = {0};
    process_ids ids = list_numbers(pool, AT_FDCWD, "/proc");
    list_each(id, ids) {
        SCOPED_FD dir = process_open(*id);
        if (dir >= 0)
            list_add(pool, all, (struct process_entry){*id, process_parent(dir)});
    }
    return all;
}

static void add_children(struct walk *walk, const struct descendant *process)
{
    enum {
        MAX_CHILDREN_BYTES = 64 << 20
    };
    list_each(other, walk->all) {
        if (other->parent == process->id) {
            list_add(walk->pool, walk->found, *other);
            other->parent = -1;
        }
    }
    for (size_t i = 0; walk->all.count == 0 && i < process->threads.count; i++) {
        char path[64];
        (void)snprintf(path, sizeof path, "task/%d/children", process->threads.items[i]);
        SCOPED(buf_free) struct buf text = {0};
        walk->is_complete &= file_read(process->dir, path, MAX_CHILDREN_BYTES, &text) == 0;
        char *rest = text.data;
        for (pid_t child = 0; rest && (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
            list_add(walk->pool, walk->found, (struct process_entry){child, process->id});
    }
}

/* An orphan has moved to an ancestor. With any other parent, the number has been reused. */
static bool is_still_descendant(const struct walk *walk, size_t index, pid_t parent)
{
    bool is_descendant = parent == walk->found.items[index].parent;
    for (size_t i = 0; !is_descendant && i < index; i++)
        is_descendant = parent == walk->found.items[i].id;
    return is_descendant;
}

/* Returns its directory, or -1 if it is gone. */
static int open_descendant(struct walk *walk, size_t index, struct descendant *process)
{
    struct process_entry listed = walk->found.items[index];
    SCOPED_FD dir = process_open(listed.id);
    pid_t parent = index == 0 ? 0 : process_parent(dir);
    walk->is_complete &= dir >= 0 && parent == listed.parent;
    if (dir < 0 || !is_still_descendant(walk, index, parent))
        return -1;
    *process = (struct descendant){listed.id, parent, dir, list_numbers(walk->pool, dir, "task")};
    walk->is_complete &= process->threads.count > 0;
    return fd_take(&dir);
}

static struct walk begin_walk(struct pool *pool, pid_t root)
{
    struct walk walk = {.pool = pool, .is_complete = true};
    if (access("/proc/thread-self/children", R_OK) < 0)
        walk.all = list_all(pool);
    list_add(pool, walk.found, (struct process_entry){root, 0});
    return walk;
}

/* Those that IS_SKIPPED chooses are not even opened, since /proc may hide them. */
static bool visit_all_but(pid_t root, bool (*is_skipped)(pid_t id), descendant_visitor *visit,
                          void *context)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct walk walk = begin_walk(&pool, root);
    for (size_t next = 0; next < walk.found.count; next++) {
        if (next > 0 && is_skipped && is_skipped(walk.found.items[next].id))
            continue;
        struct descendant process;
        SCOPED_FD dir = open_descendant(&walk, next, &process);
        if (dir < 0)
            continue;
        /* First, as the visit may end it, and its children would then move. */
        add_children(&walk, &process);
        if (next > 0)
            visit(context, &process);
    }
    return walk.is_complete;
}

bool descendants_visit(pid_t root, descendant_visitor *visit, void *context)
{
    return visit_all_but(root, NULL, visit, context);
}

bool descendants_visit_newest_first(pid_t root, descendant_visitor *stop, void *context)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct walk walk = begin_walk(&pool, root);
    LIST(size_t) waiting = {0};
    list_add(&pool, waiting, 0);
    while (waiting.count > 0) {
        size_t next = waiting.items[--waiting.count];
        struct descendant process;
        SCOPED_FD dir = open_descendant(&walk, next, &process);
        if (dir < 0)
            continue;
        if (next > 0)
            stop(context, &process);
        size_t child = walk.found.count;
        add_children(&walk, &process);
        for (; child < walk.found.count; child++)
            list_add(&pool, waiting, child);
    }
    return walk.is_complete;
}

static void signal_one(void *signal_number, const struct descendant *process)
{
    process_signal(process->dir, *(const int *)signal_number);
}

void descendants_signal(int signal_number)
{
    (void)descendants_visit(getpid(), signal_one, &signal_number);
}

struct killing {
    struct pool *pool;
    process_ids killed;
};

static void kill_one(void *context, const struct descendant *process)
{
    struct killing *killing = context;
    process_signal(process->dir, SIGKILL);
    list_add(killing->pool, killing->killed, process->id);
}

/* No wait blocks, as it could be for a child that the last round missed. A child stays listed until
 * it is reaped, so a complete round that finds none shows that none is left. */
void descendants_kill(bool (*is_spared)(pid_t child))
{
    enum {
        PAUSE_MICROSECONDS = 200
    };
    while (is_spared || waitpid(-1, NULL, __WALL | WNOHANG) >= 0) {
        SCOPED(pool_free) struct pool pool = {0};
        struct killing killing = {.pool = &pool};
        bool is_complete = visit_all_but(getpid(), is_spared, kill_one, &killing);
        if (is_spared && is_complete && killing.killed.count == 0)
            return;
        (void)usleep(PAUSE_MICROSECONDS);
        list_each(id, killing.killed)
            (void)waitpid(*id, NULL, __WALL | WNOHANG);
    }
}

bool descendants_kill_within(int timeout_ms)
{
    enum {
        PAUSE_MS = 10
    };
    for (int waited_ms = 0; waited_ms < timeout_ms; waited_ms += PAUSE_MS) {
        pid_t ended = 0;
        while ((ended = waitpid(-1, NULL, __WALL | WNOHANG)) > 0)
            continue;
        if (ended < 0)
            return true;
        descendants_signal(SIGKILL);
        (void)usleep(PAUSE_MS * 1000);
    }
    return false;
}
