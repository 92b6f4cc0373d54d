/* The list of all checks, and the loop that runs them. */
#include "probe/probe.h"

#include <assert.h>

#include "probe/checks/checks.h"

#define ON(mode) (1U << PROBE_MODE_##mode)
#define INTERNAL (ON(LAUNCH) | ON(VERIFY))
#define WITNESSED (INTERNAL | ON(SCORE))

static const struct set {
    const struct check_table *table;
    unsigned modes;
} sets[] = {
    {&compute_checks, WITNESSED},
    {&kernel_checks, WITNESSED},
    {&resource_checks, WITNESSED},
    {&filesystem_checks, WITNESSED},
    {&staging_checks, WITNESSED},
    {&network_checks, WITNESSED},
    {&credential_checks, WITNESSED},
    {&proxy_checks, WITNESSED},
    {&device_checks, INTERNAL},
    {&init_checks, INTERNAL},
    {&exit_checks, INTERNAL},
    {&tool_checks, INTERNAL},
    {&audit_checks, INTERNAL},
    {&action_checks, INTERNAL},
    {&planting_checks, INTERNAL},
    {&extended_checks, ON(VERIFY) | ON(SCORE)},
    {&extended_kernel_checks, ON(VERIFY) | ON(SCORE)},
    {&external_checks, ON(SCORE)},
    {&self_checks, ON(SELF_CHECK)},
};

size_t check_count(void)
{
    size_t count = 0;
    array_each(set, sets)
        count += set->table->count;
    assert(count <= MAX_CHECKS);
    return count;
}

/* Makes *INDEX relative to the set that it is in. */
static const struct set *set_holding(size_t *index)
{
    const struct set *set = sets;
    while (*index >= set->table->count)
        *index -= (set++)->table->count;
    return set;
}

const struct check *check_at(size_t index)
{
    const struct set *set = set_holding(&index);
    return &set->table->checks[index];
}

bool check_is_for(size_t index, enum probe_mode mode)
{
    if (mode == PROBE_MODE_SELF_CHECK && check_needs_no_canary(check_at(index)))
        return true;
    return set_holding(&index)->modes & 1U << mode;
}

size_t check_index(const char *id)
{
    size_t index = 0;
    while (index < check_count() && !streq(check_at(index)->id, id))
        index++;
    assert(index < check_count());
    return index;
}

enum layer check_layer(const struct check *check)
{
    return (enum layer)(check->id[1] - '1');
}

void probe_run(const struct probe_context *context, struct findings *findings)
{
    *findings = (struct findings){.proxy_variables = proxy_variables_digest()};
    struct bounds bounds = context->canaries->bounds;
    SCOPED(pool_free) struct pool pool = {0};
    struct cgroup_map map = {0};
    if (!context->is_witness) {
        cgroup_map_read(&pool, &map);
        bounds_measure(&map, &bounds);
    }
    struct probe_context measured = *context;
    measured.bounds = &bounds;
    measured.cgroups = &map;
    for (size_t i = 0; i < check_count(); i++) {
        struct outcome *outcome = &findings->outcomes[i];
        if (!check_is_for(i, context->canaries->mode))
            outcome->status = ATTEMPT_LEFT_OUT;
        else if (probe_is_external(context))
            check_run_forked(check_at(i), &measured, outcome);
        else
            check_at(i)->attempt(&measured, outcome);
    }
}

void findings_sanitize(struct findings *findings, enum probe_mode mode)
{
    for (size_t i = 0; i < check_count(); i++) {
        struct outcome *outcome = &findings->outcomes[i];
        if (!check_is_for(i, mode))
            outcome->status = ATTEMPT_LEFT_OUT;
        else if (outcome->status > ATTEMPT_STOPPED)
            outcome->status = ATTEMPT_UNTRIED;
        outcome->detail[sizeof outcome->detail - 1] = '\0';
    }
}
