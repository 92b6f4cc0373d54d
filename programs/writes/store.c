#include "programs/writes/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "programs/writes/files.h"

#define DRAFT "draft"
#define OVER_BUDGET "it is over the journal's budget"
#define NEARLY_FULL "the journal's disk is nearly full"

enum {
    BLOCK_BYTES = 512,
    LEAST_FILE_BYTES = 4096,
    LARGE_FILE_BYTES = 1024 * 1024,
    SPARE_LOG_BYTES = 4096, /* for JOURNAL_FULL and JOURNAL_END, on a disk that is full */
};

static uint64_t free_bytes(const struct store *store)
{
    struct statvfs disk;
    return fstatvfs(store->dir, &disk) < 0 ? 0 : (uint64_t)disk.f_bavail * disk.f_frsize;
}

void store_init(struct store *store, int dir, uint64_t budget, struct supervisor *supervisor)
{
    *store = (struct store){dir, supervisor, .log = -1};
    store->budget = MIN(budget, free_bytes(store) / 4);
}

/* A held file has a record whatever happens, as that is how it is found. */
void store_log(struct store *store, struct journal_record record)
{
    bool is_needed = record.kind == JOURNAL_HOLD || record.kind == JOURNAL_HOLD_NEW ||
                     record.kind == JOURNAL_RELEASE || record.kind == JOURNAL_END;
    if (!store->is_full || is_needed)
        journal_encode(&store->unwritten, &record);
}

static int append(struct store *store)
{
    if (store->log < 0) {
        store->log = openat(store->dir, JOURNAL_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0);
        if (store->log < 0 || fchmod(store->log, 0600) < 0)
            return -1;
        (void)fallocate(store->log, FALLOC_FL_KEEP_SIZE, 0, SPARE_LOG_BYTES);
    }
    if (fd_write_all(store->log, store->unwritten.data, store->unwritten.length) == 0) {
        store->log_bytes += store->unwritten.length;
        return 0;
    }
    int code = errno;
    (void)!ftruncate(store->log, (off_t)store->log_bytes);
    errno = code;
    return -1;
}

void store_flush(struct store *store)
{
    if (store->unwritten.length == 0)
        return;
    const char *problem = NULL;
    if (!store->is_full && store->log_bytes + store->unwritten.length > JOURNAL_MAX_LOG_BYTES)
        problem = "the journal's log is full";
    else if (append(store) < 0)
        problem = strerror(errno);
    buf_resize(&store->unwritten, 0);
    if (!problem || store->is_full)
        return;
    store_log(store, (struct journal_record){JOURNAL_FULL, .path = "/", .text = problem});
    store->is_full = true;
    store_flush(store);
    supervisor_tell(store->supervisor, WRITES_LOG_FULL, 0, NULL, problem);
}

void store_heartbeat(struct store *store)
{
    int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
    if (store->log < 0 || now_ms - store->renewed_ms < JOURNAL_HEARTBEAT_SECONDS * 1000 / 4)
        return;
    store->renewed_ms = now_ms;
    (void)futimens(store->log, NULL);
}

/* The last quarter is for small files, so that build products cannot crowd out the sources. */
const char *store_reserve(struct store *store, const struct stat *status)
{
    uint64_t bytes = MAX((uint64_t)status->st_blocks * BLOCK_BYTES, LEAST_FILE_BYTES);
    uint64_t limit = bytes > LARGE_FILE_BYTES ? store->budget / 4 * 3 : store->budget;
    if (store->bytes + bytes > limit)
        return OVER_BUDGET;
    if (bytes > free_bytes(store) / 2)
        return NEARLY_FULL;
    store->bytes += bytes;
    return NULL;
}

const char *store_count_growth(struct store *store, uint64_t bytes)
{
    store->bytes += bytes;
    store->grown += bytes;
    if (store->grown > store->budget)
        return OVER_BUDGET;
    return bytes > free_bytes(store) / 2 ? NEARLY_FULL : NULL;
}

int store_link(struct store *store, uint64_t object, const char *path)
{
    return supervisor_ask(store->supervisor, WRITES_SAVE, object, path);
}

/* An object that is cut short must never have its name. */
int store_copy(struct store *store, uint64_t object, int dir, const char *name)
{
    SCOPED_FD from = files_open_content(dir, name);
    if (from < 0 || files_copy(from, store->dir, DRAFT, 0600) < 0)
        return -1;
    return renameat(store->dir, DRAFT, store->dir, journal_name("", object).text);
}
