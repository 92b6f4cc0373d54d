#include "launcher/modules/git/scout.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    MOST_WORKERS = 8,
    BUDGET_BYTES = 32 * 1024 * 1024, /* for each worker */
    DIRS_A_TURN = 32,
    LONGEST_PAUSE_MS = 500,
};

struct worker {
    struct git_scout *scout;
    struct charter charter;
    pthread_t thread;
    bool has_thread;
};

struct git_scout {
    struct pool pool;
    struct charted top;
    sem_t run_is_over;
    struct worker workers[MOST_WORKERS]; /* the first is alone during the run */

    pthread_mutex_t lock;         /* after the run, for the pool and for these */
    LIST(struct charted *) queue; /* breadth first */
    size_t next;
};

static void enqueue_dirs(struct git_scout *scout, const struct charted *parent)
{
    list_each(dir, parent->dirs)
        list_add(&scout->pool, scout->queue, dir);
}

struct git_scout *git_scout_new(const struct prerun_state *watch)
{
    struct pool pool = {0};
    struct git_scout *scout = pool_alloc(&pool, sizeof *scout);
    *scout = (struct git_scout){.pool = pool, .lock = PTHREAD_MUTEX_INITIALIZER};
    (void)sem_init(&scout->run_is_over, 0, 0);
    array_each(worker, scout->workers)
        *worker =
            (struct worker){scout, .charter = {watch, geteuid() == 0, .budget = BUDGET_BYTES}};

    strings roots = {0};
    list_each(root, watch->roots)
        strings_add_once(&scout->pool, &roots, *root);
    strings_sort(&roots);
    list_each(root, roots)
        list_add(&scout->pool, scout->top.dirs, (struct charted){.path = *root});
    enqueue_dirs(scout, &scout->top);
    return scout;
}

bool git_scout_step(struct git_scout *scout)
{
    if (scout->next == scout->queue.count ||
        !chart_early(&scout->workers[0].charter, scout->queue.items[scout->next]))
        return false;
    enqueue_dirs(scout, scout->queue.items[scout->next++]);
    return true;
}

static int count_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/* The fourth field of /proc/loadavg counts the tasks that want a core now, this one included. A low
 * priority would not do: it counts only within a group, and the command is in another. */
static bool is_in_nobodys_way(int load, int cores)
{
    char text[128] = "";
    char *slash = pread(load, text, sizeof text - 1, 0) > 0 ? strchr(text, '/') : NULL;
    const char *field = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;
    return field && strtol(field, NULL, 10) <= cores;
}

static bool run_ends_within(struct git_scout *scout, long milliseconds)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += milliseconds * 1000000;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    return sem_clockwait(&scout->run_is_over, CLOCK_MONOTONIC, &until) == 0;
}

static bool take_a_turn(struct git_scout *scout)
{
    for (int taken = 0; taken < DIRS_A_TURN; taken++) {
        if (sem_trywait(&scout->run_is_over) == 0 || !git_scout_step(scout))
            return false;
    }
    return true;
}

static void *work_during_run(void *argument)
{
    struct git_scout *scout = ((struct worker *)argument)->scout;
    SCOPED_FD load = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    int cores = count_cores();
    for (long waited_ms = 0;;) {
        /* The longer the machine has been busy, the less often it is asked. */
        long pause_ms = waited_ms / 32 < LONGEST_PAUSE_MS ? 1 + waited_ms / 32 : LONGEST_PAUSE_MS;
        bool may_work = is_in_nobodys_way(load, cores);
        if (may_work ? !take_a_turn(scout) : run_ends_within(scout, pause_ms))
            return NULL;
        waited_ms = may_work ? 0 : waited_ms + pause_ms;
    }
}

/* Signals are for the supervisor's own thread. */
static void start_thread(struct worker *worker, void *(*work)(void *))
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    worker->has_thread = pthread_create(&worker->thread, NULL, work, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void join_threads(struct git_scout *scout)
{
    array_each(worker, scout->workers) {
        if (worker->has_thread)
            pthread_join(worker->thread, NULL);
        worker->has_thread = false;
    }
}

void git_scout_start(struct git_scout *scout)
{
    start_thread(&scout->workers[0], work_during_run);
}

/* Returns false if there was nothing to take. Whoever then adds more goes on to take it. */
static bool settle_some(struct worker *worker)
{
    struct git_scout *scout = worker->scout;
    struct charted *taken[DIRS_A_TURN];
    size_t count = 0;
    pthread_mutex_lock(&scout->lock);
    while (count < COUNT(taken) && scout->next < scout->queue.count)
        taken[count++] = scout->queue.items[scout->next++];
    pthread_mutex_unlock(&scout->lock);

    for (size_t i = 0; i < count; i++) {
        if (taken[i]->is_listed) {
            chart_confirm(&worker->charter, taken[i]);
            continue;
        }
        chart_late(&worker->charter, taken[i]);
        pthread_mutex_lock(&scout->lock);
        enqueue_dirs(scout, taken[i]);
        pthread_mutex_unlock(&scout->lock);
    }
    return count > 0;
}

static void *work_after_run(void *worker)
{
    while (settle_some(worker)) {
    }
    return NULL;
}

const struct charted *git_scout_finish(struct git_scout *scout)
{
    (void)sem_post(&scout->run_is_over);
    join_threads(scout);

    /* Alone, until there is enough to share. */
    size_t cores = (size_t)count_cores();
    size_t workers = cores < MOST_WORKERS ? cores : MOST_WORKERS;
    for (scout->next = 0; scout->queue.count - scout->next < 2 * workers * DIRS_A_TURN;) {
        if (!settle_some(&scout->workers[0]))
            return &scout->top;
    }
    for (size_t i = 1; i < workers; i++)
        start_thread(&scout->workers[i], work_after_run);
    (void)work_after_run(&scout->workers[0]);
    join_threads(scout);
    return &scout->top;
}

void git_scout_free(struct git_scout **scout)
{
    if (!*scout)
        return;
    array_each(worker, (*scout)->workers)
        pool_free(&worker->charter.pool);
    struct pool pool = (*scout)->pool;
    pool_free(&pool);
    *scout = NULL;
}
