#include "launcher/modules/audit/flood.h"

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    REFILL_NS = 1000000000,
};

struct allowance {
    int64_t at_once;
    int64_t each_second;
};

/* A large build makes many execs, and an agent many requests. An honest workload is not denied at
 * a high rate for long. */
static struct allowance allowance_for(const struct event *event)
{
    if (event->denied || event->kind == EVENT_LIMIT)
        return (struct allowance){256L * KIB, KIB};
    return event->kind == EVENT_EXEC ? (struct allowance){32L * MIB, 64L * KIB}
                                     : (struct allowance){4L * MIB, 8L * KIB};
}

static void count(struct flood *flood, const char *subject)
{
    flood->count++;
    list_each(known, flood->subjects) {
        if (strncmp(known->text, subject, FLOOD_SUBJECT_BYTES) == 0) {
            known->count++;
            return;
        }
    }
    if (flood->subjects.count < FLOOD_MAX_SUBJECTS)
        list_add(&flood->pool, flood->subjects,
                 (struct flood_subject){
                     pool_copy_n(&flood->pool, subject, strnlen(subject, FLOOD_SUBJECT_BYTES)), 1});
}

bool flood_admits(struct flood *flood, const struct event *event)
{
    struct allowance allowance = allowance_for(event);
    int64_t seconds = (event->at_ns - flood->refilled_ns) / REFILL_NS;
    if (seconds > 0) {
        int64_t earned = seconds * allowance.each_second;
        flood->spent = flood->spent > earned ? flood->spent - earned : 0;
        flood->refilled_ns += seconds * REFILL_NS;
    }
    if (flood->spent < allowance.at_once)
        return true;
    count(flood, event->subject);
    return false;
}

void flood_clear(struct flood *flood)
{
    pool_free(&flood->pool);
    *flood = (struct flood){.spent = flood->spent, .refilled_ns = flood->refilled_ns};
}
