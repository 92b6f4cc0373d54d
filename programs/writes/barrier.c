/* Git replaces its configuration on every write, and the kernel then takes the mask off it. The
 * monitor of secrets puts it back within milliseconds. Until it has, no program starts and no write
 * is made, so only one that was already reading can see the token, and the report then says so. */
#include <fcntl.h>

#include "common/clock.h"
#include "programs/writes/broker.h"

enum {
    PATIENCE_MS = 2000 /* after which the file is taken to hold no token any more */
};

void barrier_open(struct write_broker *broker)
{
    list_each(path, broker->rules->masked_configs)
        list_add(&broker->pool, broker->masked_configs, *path);
}

static bool has_lost_its_mask(const struct write_broker *broker, const char *path)
{
    struct statx found;
    return statx(broker->request.view, path + 1, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &found) == 0 &&
           !(found.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

void barrier_forget(struct write_broker *broker, const char *path)
{
    strings *paths = &broker->masked_configs;
    list_each(known, *paths) {
        if (streq(*known, path))
            *known = paths->items[--paths->count];
    }
}

bool barrier_is_up(struct write_broker *broker)
{
    list_each(path, broker->masked_configs) {
        if (!has_lost_its_mask(broker, *path))
            continue;
        int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
        broker->unmasked_ms = broker->unmasked_ms ? broker->unmasked_ms : now_ms;
        if (now_ms - broker->unmasked_ms < PATIENCE_MS)
            return true;
        barrier_forget(broker, *path);
        break;
    }
    broker->unmasked_ms = 0;
    return false;
}
