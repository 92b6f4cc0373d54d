#include "launcher/core/verdict.h"

static void add_failure(const struct judge *judge, const struct buf *text)
{
    list_add(judge->pool, judge->verdict->failures, pool_copy(judge->pool, buf_text(text)));
}

void judge_blame(const struct judge *judge, struct buf *text, size_t index)
{
    const struct check *check = check_at(index);
    bool breached = evidence_result(judge->evidence, index) == RESULT_BREACHED;
    buf_format(text, "%s (%s: %s); %s", breached ? check->breach : "a check could not be made",
               check->id, evidence_detail(judge->evidence, index),
               breached && check->fix ? check->fix : "the score card shows every check");
    add_failure(judge, text);
}

/* Prefers a check of the lowest level, and among those one that the user can do something about.
 * Returns SIZE_MAX if none that matters for WANTED has failed. */
static size_t find_cause(const struct evidence *evidence, enum layer layer, int wanted)
{
    size_t cause = SIZE_MAX;
    int best = INT_MAX;
    for (size_t i = 0; i < check_count(); i++) {
        const struct check *check = check_at(i);
        int level = aspect_level(check->aspect);
        int rank = 2 * level + !check->fix;
        if (check_layer(check) == layer && level > 0 && level <= wanted && rank < best &&
            result_blocks(evidence_result(evidence, i))) {
            cause = i;
            best = rank;
        }
    }
    return cause;
}

void judge_layer(const struct judge *judge, const struct fingerprint *target, bool exact,
                 enum layer layer)
{
    int wanted = target->strength[layer];
    int measured = judge->verdict->score.strength[layer];
    if (level_meets(measured, wanted, exact))
        return;
    SCOPED(buf_free) struct buf text = {0};
    buf_format(&text, "%s:%d is not met: the sandbox measures %s:%c (%s), ", layer_id(layer),
               wanted, layer_id(layer), measured == DASH ? '-' : '0' + measured, layer_name(layer));
    size_t cause = find_cause(judge->evidence, layer, wanted);
    if (measured <= wanted && cause != SIZE_MAX) {
        buf_add(&text, "because ");
        judge_blame(judge, &text, cause);
        return;
    }
    if (measured > wanted)
        buf_add(&text, "and --exact allows no more; name the higher level, or drop --exact");
    else if (measured == DASH)
        buf_add(&text, "because no check that can be made from here proves a level for that layer");
    else if (judge->verdict->score.strength[LAYER_COMPUTE] <= 1)
        buf_add(&text,
                "because a workload can undo that layer while L1 is below 2; raise L1 first");
    else
        buf_add(&text, "because astbox itself is confined, so its witness reaches no more than the "
                       "probe; run astbox outside any sandbox");
    add_failure(judge, &text);
}

static void add_found_exit(const struct judge *judge, const char *id, const char *kind)
{
    size_t check = check_index(id);
    const char *path = evidence_detail(judge->evidence, check);
    list_each(way, judge->verdict->exits) {
        if (starts_with(way->to, path))
            return;
    }
    if (evidence_result(judge->evidence, check) == RESULT_BREACHED)
        list_add(judge->pool, judge->verdict->exits, (struct exit){.kind = kind, .to = path});
}

/* L4 is also low where only the host's Unix sockets are in reach, or where L1 caps it. */
static bool reaches_network(const struct evidence *evidence)
{
    static const char *const ids[] = {"l4.host-tcp", "l4.host-udp",    "l4.mapped-address",
                                      "l4.route",    "l4.idle-device", "l4.host-network"};
    array_each(id, ids) {
        if (result_blocks(evidence_result(evidence, check_index(*id))))
            return true;
    }
    return false;
}

void judge_conclude(const struct judge *judge, bool no_exits)
{
    static const char *const of_sockets[] = {"l4.host-socket", "l4.stray-socket",
                                             "l4.inherited-socket"};
    struct verdict *verdict = judge->verdict;
    if (verdict->score.strength[LAYER_NETWORK] < 2 && reaches_network(judge->evidence)) {
        list_add(judge->pool, verdict->exits, (struct exit){.kind = "network", .to = "any host"});
    } else if (evidence_levels(judge->evidence).strength[LAYER_NETWORK] >= 2) {
        array_each(id, of_sockets)
            add_found_exit(judge, *id, "socket");
        add_found_exit(judge, "l4.host-fifo", "fifo");
    }
    if (no_exits && verdict->exits.count > 0)
        list_add(judge->pool, verdict->failures,
                 pool_format(judge->pool,
                             "L4: no exits are allowed, but there is one to %s; remove it",
                             verdict->exits.items[0].to));
    verdict->met = verdict->failures.count == 0;
}
