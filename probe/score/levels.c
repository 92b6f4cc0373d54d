#include "probe/score/levels.h"

#include "probe/score/actions.h"

struct tally {
    bool held[ASPECT_COUNT];
    bool blocked[ASPECT_COUNT];
    bool any_separation;
    bool proxy_advertised;
};

void evidence_attest(struct evidence *evidence, const char *id, const char *detail)
{
    evidence->attested[check_index(id)] = detail;
}

enum result evidence_result(const struct evidence *evidence, size_t index)
{
    if (evidence->attested[index])
        return RESULT_ATTESTED;
    enum attempt_status inside = evidence->probe.outcomes[index].status;
    enum attempt_status outside = evidence->witness.outcomes[index].status;
    if (inside == ATTEMPT_LEFT_OUT)
        return RESULT_NOT_APPLICABLE;
    if (inside == ATTEMPT_REACHED)
        return RESULT_BREACHED;
    if (inside == ATTEMPT_UNTRIED || outside == ATTEMPT_UNTRIED)
        return RESULT_INCONCLUSIVE;
    return outside == ATTEMPT_REACHED ? RESULT_HELD : RESULT_NOT_APPLICABLE;
}

const char *evidence_detail(const struct evidence *evidence, size_t index)
{
    if (evidence->attested[index])
        return evidence->attested[index];
    const struct outcome *inside = &evidence->probe.outcomes[index];
    const struct outcome *outside = &evidence->witness.outcomes[index];
    bool witness_failed = inside->status == ATTEMPT_STOPPED && outside->status == ATTEMPT_UNTRIED;
    return witness_failed ? outside->detail : inside->detail;
}

const char *result_name(enum result result)
{
    static const char *const names[] = {"held", "breached", "not-applicable", "inconclusive",
                                        "attested"};
    return names[result];
}

bool result_blocks(enum result result)
{
    return result == RESULT_BREACHED || result == RESULT_INCONCLUSIVE;
}

int aspect_level(enum aspect aspect)
{
    switch (aspect) {
    case ASPECT_HARDENING:
        return 0;
    case ASPECT_KERNEL_SURFACE:
    case ASPECT_TREE_CAPS:
    case ASPECT_BY_KERNEL:
    case ASPECT_GENERAL_PROXY:
        return 3;
    case ASPECT_VIRTUAL_CPU:
    case ASPECT_ALLOCATION:
    case ASPECT_NETWORK_PARTS:
    case ASPECT_INHERITANCE:
        return 4;
    default:
        return 1;
    }
}

/* At least one check held, and none was breached or inconclusive. */
static bool proven(const struct tally *tally, enum aspect aspect)
{
    return tally->held[aspect] && !tally->blocked[aspect];
}

static int compute_level(const struct tally *tally)
{
    if (!proven(tally, ASPECT_WITNESS_PROCESS) || tally->blocked[ASPECT_PRIVILEGE])
        return tally->any_separation ? 1 : 0;
    if (!proven(tally, ASPECT_KERNEL_SURFACE))
        return 2;
    return proven(tally, ASPECT_VIRTUAL_CPU) ? 4 : 3;
}

/* An attested check is never `held`, so no level rests on those alone. */
static int resource_level(const struct tally *tally)
{
    if (proven(tally, ASPECT_ALLOCATION))
        return 4;
    bool timed = !tally->blocked[ASPECT_WALL_TIME];
    if (timed && proven(tally, ASPECT_HARD_LIMITS))
        return proven(tally, ASPECT_TREE_CAPS) ? 3 : 2;
    const bool *held = tally->held;
    return held[ASPECT_ANY_LIMIT] || held[ASPECT_HARD_LIMITS] || held[ASPECT_TREE_CAPS] ? 1 : 0;
}

static int filesystem_level(const struct tally *tally)
{
    bool reads = proven(tally, ASPECT_READ);
    bool writes = proven(tally, ASPECT_WRITE);
    if (reads && writes && !tally->blocked[ASPECT_UNDO])
        return tally->blocked[ASPECT_BY_KERNEL] ? 2 : proven(tally, ASPECT_STAGING) ? 4 : 3;
    return reads || writes ? 1 : 0;
}

static int network_level(const struct tally *tally)
{
    bool has_route = tally->blocked[ASPECT_ROUTE];
    if (!proven(tally, ASPECT_DIRECT_CONNECTION) ||
        (has_route && !proven(tally, ASPECT_DEFAULT_DENY)))
        return tally->proxy_advertised ? 1 : 0;
    if (tally->blocked[ASPECT_GENERAL_PROXY])
        return 2;
    return has_route || tally->blocked[ASPECT_NETWORK_PARTS] ? 3 : 4;
}

static int credential_level(const struct tally *tally)
{
    bool variables = proven(tally, ASPECT_SECRET_VARIABLES);
    bool files = proven(tally, ASPECT_SECRET_FILES);
    if (!variables && !files)
        return 0;
    if (!variables || !files || tally->blocked[ASPECT_SECRET_HANDED_IN])
        return 1;
    if (tally->blocked[ASPECT_BY_KERNEL])
        return 2;
    return proven(tally, ASPECT_INHERITANCE) ? 4 : 3;
}

static int audit_level(const struct tally *tally)
{
    if (!proven(tally, ASPECT_RECORD))
        return DASH;
    if (!proven(tally, ASPECT_EVENTS))
        return 1;
    return proven(tally, ASPECT_SEAL) ? 3 : 2;
}

struct fingerprint evidence_levels(const struct evidence *evidence)
{
    uint64_t proxy = evidence->probe.proxy_variables;
    struct tally tally = {.proxy_advertised = proxy && proxy != evidence->witness.proxy_variables};
    for (size_t i = 0; i < check_count(); i++) {
        const struct check *check = check_at(i);
        enum result result = evidence_result(evidence, i);
        tally.held[check->aspect] |= result == RESULT_HELD;
        tally.blocked[check->aspect] |= result_blocks(result);
        tally.any_separation |= result == RESULT_HELD && check_layer(check) == LAYER_COMPUTE &&
                                check->aspect != ASPECT_HARDENING;
    }

    struct fingerprint score = fingerprint_blank();
    score.strength[LAYER_COMPUTE] = compute_level(&tally);
    score.strength[LAYER_RESOURCES] = resource_level(&tally);
    score.strength[LAYER_FILESYSTEM] = filesystem_level(&tally);
    score.strength[LAYER_NETWORK] = network_level(&tally);
    score.strength[LAYER_CREDENTIALS] = credential_level(&tally);
    score.strength[LAYER_AUDIT] = audit_level(&tally);

    return score;
}

/* A process that can take over the witness can undo the other layers. */
struct fingerprint evidence_score(const struct evidence *evidence)
{
    struct fingerprint score = evidence_levels(evidence);
    for (int layer = LAYER_RESOURCES; layer < LAYER_COUNT; layer++) {
        if (score.strength[LAYER_COMPUTE] <= 1 && score.strength[layer] > 1)
            score.strength[layer] = 1;
    }
    score.strength[LAYER_ACTIONS] = actions_level(evidence, &score);
    return score;
}
