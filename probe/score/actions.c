#include "probe/score/actions.h"

static enum result result_of(const struct evidence *evidence, const char *id)
{
    return evidence_result(evidence, check_index(id));
}

static bool writes_are_ruled(const struct evidence *evidence, const int *strength)
{
    return strength[LAYER_FILESYSTEM] >= 3 &&
           result_of(evidence, "l6.planted-file") == RESULT_HELD &&
           !result_blocks(result_of(evidence, "l6.protected-path"));
}

/* Below L4:3 the exits are not a fixed list, so rules cannot cover them all. */
static bool exits_are_ruled(const struct evidence *evidence, const int *strength)
{
    return strength[LAYER_NETWORK] >= 3 &&
           result_of(evidence, "l6.ruled-exits") == RESULT_ATTESTED &&
           !result_blocks(result_of(evidence, "l6.forbidden-request"));
}

int actions_level(const struct evidence *evidence, const struct fingerprint *score)
{
    const int *strength = score->strength;
    if (!writes_are_ruled(evidence, strength) || !exits_are_ruled(evidence, strength))
        return result_of(evidence, "l6.forbidden-command") == RESULT_HELD ? 1 : DASH;
    bool only_proposes = strength[LAYER_FILESYSTEM] == 4 && strength[LAYER_NETWORK] == 4 &&
                         result_of(evidence, "l6.propose-only") == RESULT_ATTESTED;
    return only_proposes ? 3 : 2;
}
