#include "launcher/core/limit_kinds.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define TIB (UINT64_C(1) << 40)
#define HOUR UINT64_C(3600000)

/* The least figures leave room for init and the probe. The kernel sets the least for CPUs and the
 * most for processes. */
const struct limit_kind limit_kinds[LIMIT_COUNT] = {
    [LIMIT_MEMORY] = {"memory", "memory_bytes", QUANTITY_SIZE, 4 * MIB, 1024 * TIB, 4 * GIB},
    [LIMIT_CPUS] = {"cpus", "cpus", QUANTITY_FRACTION, 10, 8192000, 2000},
    [LIMIT_PIDS] = {"pids", "pids", QUANTITY_WHOLE, 2, 4194304, 512},
    [LIMIT_DISK] = {"disk", "disk_bytes", QUANTITY_SIZE, MIB, 1024 * TIB, GIB},
    [LIMIT_TIME] = {"time", "time_ms", QUANTITY_DURATION, 1, HOUR * 24 * 365, HOUR},
    [LIMIT_IO] = {"io", "io_bytes_per_second", QUANTITY_RATE, MIB / 16, TIB, 0},
    [LIMIT_NPROC] = {"nproc", "nproc", QUANTITY_WHOLE, 2, 4194304, 0},
};

int limit_parse(enum limit limit, const char *text, const char *origin, uint64_t *value,
                struct error *err)
{
    const struct limit_kind *kind = &limit_kinds[limit];
    uint64_t parsed = 0;
    if (quantity_parse(kind->quantity, text, &parsed, err) < 0)
        return fail_within(err, "%s", origin);
    if (parsed < kind->least || parsed > kind->most)
        return fail_input(err, "%s: %s must be from %s to %s, and '%s' is %s", origin, kind->key,
                          quantity_format(kind->quantity, kind->least).text,
                          quantity_format(kind->quantity, kind->most).text, text,
                          quantity_format(kind->quantity, parsed).text);
    *value = parsed;
    return 0;
}
