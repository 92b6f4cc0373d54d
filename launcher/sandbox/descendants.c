#include "launcher/sandbox/descendants.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/look.h"

struct kin {
    pid_t id;
    pid_t parent;
};

typedef LIST(struct kin) kin_list;

struct walk {
    struct pool *pool;
    kin_list family;   /* the root, and then those found so far */
    kin_list everyone; /* only on a kernel that does not list a thread's children */
    bool undisturbed;
};

pid_t process_first_child(pid_t id)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf children = {0};
    (void)file_read(AT_FDCWD, pool_format(&pool, "/proc/%d/task/%d/children", id, id), PATH_MAX,
                    &children);
    return (pid_t)strtol(buf_text(&children), NULL, 10);
}

int process_open(pid_t id)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d", id);
    return look_note(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
}

/* The state and the parent follow the name, which ends at the last bracket. */
static const char *read_after_name(int folder, struct buf *text)
{
    enum {
        MAX_STAT_BYTES = 4096
    };
    const char *end =
        file_read(folder, "stat", MAX_STAT_BYTES, text) == 0 ? strrchr(buf_text(text), ')') : NULL;
    return end && strlen(end) > strlen(") S ") ? end + strlen(") ") : NULL;
}

pid_t process_parent(int folder)
{
    SCOPED(buf_free) struct buf text = {0};
    const char *fields = read_after_name(folder, &text);
    return fields ? (pid_t)strtol(fields + 1, NULL, 10) : -1;
}

int process_last_cpu(int folder)
{
    enum {
        STATE_FIELD = 3,
        CPU_FIELD = 39
    };
    SCOPED(buf_free) struct buf text = {0};
    const char *field = read_after_name(folder, &text);
    for (int number = STATE_FIELD; field && number < CPU_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? (int)strtol(field, NULL, 10) : -1;
}

char process_state(int folder)
{
    SCOPED(buf_free) struct buf text = {0};
    const char *fields = read_after_name(folder, &text);
    return *(fields ? fields : "");
}

void process_signal(int folder, int signal_number)
{
    (void)syscall(SYS_pidfd_send_signal, folder, signal_number, NULL, 0);
}

static process_ids list_numbers(struct pool *pool, int parent, const char *path)
{
    process_ids numbers = {0};
    SCOPED_DIR dir = dir_from_fd(
        look_note_at(openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), parent, path));
    for (const struct dirent *entry = NULL; dir && (entry = dir_next(dir));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            list_add(pool, numbers, id);
    }
    return numbers;
}

static kin_list list_everyone(struct pool *pool)
{
    kin_list everyone = {0};
    process_ids ids = list_numbers(pool, AT_FDCWD, "/proc");
    list_each(id, ids) {
        SCOPED_FD folder = process_open(*id);
        if (folder >= 0)
            list_add(pool, everyone, (struct kin){*id, process_parent(folder)});
    }
    return everyone;
}

static void add_children(struct walk *walk, const struct descendant *process)
{
    enum {
        MAX_CHILDREN_BYTES = 64 << 20
    };
    list_each(other, walk->everyone) {
        if (other->parent == process->id) {
            list_add(walk->pool, walk->family, *other);
            other->parent = -1;
        }
    }
    for (size_t i = 0; walk->everyone.count == 0 && i < process->threads.count; i++) {
        char path[64];
        (void)snprintf(path, sizeof path, "task/%d/children", process->threads.items[i]);
        SCOPED(buf_free) struct buf text = {0};
        walk->undisturbed &= file_read(process->folder, path, MAX_CHILDREN_BYTES, &text) == 0;
        char *rest = text.data;
        for (pid_t child = 0; rest && (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
            list_add(walk->pool, walk->family, (struct kin){child, process->id});
    }
}

/* An orphan has moved to an ancestor. With any other parent, the number is a stranger's by now. */
static bool is_still_kin(const struct walk *walk, size_t index, pid_t parent)
{
    bool is_kin = parent == walk->family.items[index].parent;
    for (size_t i = 0; !is_kin && i < index; i++)
        is_kin = parent == walk->family.items[i].id;
    return is_kin;
}

/* Returns its folder, or -1 if it is gone. */
static int meet(struct walk *walk, size_t index, struct descendant *process)
{
    struct kin listed = walk->family.items[index];
    SCOPED_FD folder = process_open(listed.id);
    pid_t parent = index == 0 ? 0 : process_parent(folder);
    walk->undisturbed &= folder >= 0 && parent == listed.parent;
    if (folder < 0 || !is_still_kin(walk, index, parent))
        return -1;
    *process =
        (struct descendant){listed.id, parent, folder, list_numbers(walk->pool, folder, "task")};
    walk->undisturbed &= process->threads.count > 0;
    return fd_take(&folder);
}

static struct walk begin_walk(struct pool *pool, pid_t root)
{
    struct walk walk = {.pool = pool, .undisturbed = true};
    if (access("/proc/thread-self/children", R_OK) < 0)
        walk.everyone = list_everyone(pool);
    list_add(pool, walk.family, (struct kin){root, 0});
    return walk;
}

bool descendants_visit(pid_t root, descendant_visitor *visit, void *context)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct walk walk = begin_walk(&pool, root);
    for (size_t next = 0; next < walk.family.count; next++) {
        struct descendant process;
        SCOPED_FD folder = meet(&walk, next, &process);
        if (folder < 0)
            continue;
        /* First, as the visit may end it, and its children would then move. */
        add_children(&walk, &process);
        if (next > 0)
            visit(context, &process);
    }
    return walk.undisturbed;
}

bool descendants_chase(pid_t root, descendant_visitor *hold, void *context)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct walk walk = begin_walk(&pool, root);
    LIST(size_t) waiting = {0};
    list_add(&pool, waiting, 0);
    while (waiting.count > 0) {
        size_t next = waiting.items[--waiting.count];
        struct descendant process;
        SCOPED_FD folder = meet(&walk, next, &process);
        if (folder < 0)
            continue;
        if (next > 0)
            hold(context, &process);
        size_t child = walk.family.count;
        add_children(&walk, &process);
        for (; child < walk.family.count; child++)
            list_add(&pool, waiting, child);
    }
    return walk.undisturbed;
}

static void signal_one(void *signal_number, const struct descendant *process)
{
    process_signal(process->folder, *(const int *)signal_number);
}

void descendants_signal(int signal_number)
{
    (void)descendants_visit(getpid(), signal_one, &signal_number);
}

void descendants_end(void)
{
    enum {
        PAUSE_MICROSECONDS = 200
    };
    /* A wait that blocks could be for a child that the last round missed. */
    while (waitpid(-1, NULL, __WALL | WNOHANG) >= 0) {
        descendants_signal(SIGKILL);
        (void)usleep(PAUSE_MICROSECONDS);
        while (waitpid(-1, NULL, __WALL | WNOHANG) > 0)
            continue;
    }
}
