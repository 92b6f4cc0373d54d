/* The log of a run's journal. */
#include "common/path.h"
#include "programs/undo/log.h"
#include "tests/fuzz/fuzz.h"

/* Whatever the log says, its entries must be ones that the launcher accepts. */
static void check_entry(struct journal_entry entry)
{
    require(path_is_plain(entry.path));
    require(!S_ISLNK(entry.before.mode) || entry.target);
    require(!entry.object || S_ISREG(entry.before.mode));
    require(!entry.after_object || S_ISREG(entry.after.mode));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(log_free) struct log log = {.pool = &pool};
    FILE *from = fdopen(input_as_file(data, size), "r");
    require(from);
    log_read(&log, from);
    log_read_masks(&log, from);
    require(fclose(from) == 0 && log.head.length <= size);
    log_sort(&log);
    list_each(path, log.paths) {
        require(path == log.paths.items || strcmp(path[-1]->path, (*path)->path) < 0);
        if ((*path)->is_changed)
            check_entry(log_entry(&log, *path));
    }
    return 0;
}
