/* An entry for the taxonomy's products.yaml, to be appended to that file. Each note has the parts
 * that its maintainers ask for, in their order: mechanism, strength, granularity, evidence and
 * warnings. */
#include <time.h>

#include "launcher/report/card.h"
#include "launcher/report/formats.h"
#include "launcher/report/markup.h"

static const char *const strength_reasons[MAX_STRENGTH + 1] = {
    "nothing stands in the way",
    "the process can ignore it or get round it",
    "something outside the process enforces it",
    "the kernel enforces it, and nobody can loosen it during the run",
    "what it protects is not there",
};

static const char *const granularity_reasons[MAX_GRANULARITY + 1] = {
    "no control",
    "on or off",
    "lists of what is allowed",
    "rules for each resource and action",
};

static bool is_witnessed(const json_t *report)
{
    return streq(json_text_at(report, "evidence"), "witnessed");
}

/* Names the checks of LAYER that ended in RESULT. */
static void name_checks(struct buf *out, const json_t *report, enum layer layer, const char *result,
                        const char *heading)
{
    bool any = false;
    const json_t *check = NULL;
    json_each(check, card_checks(report, layer)) {
        if (!streq(json_text_at(check, "result"), result))
            continue;
        put_yaml(out, "%s%s", any ? ", " : heading, json_text_at(check, "id"));
        any = true;
    }
    buf_add(out, any ? "." : "");
}

static void name_exits(struct pool *pool, struct buf *out, const json_t *report)
{
    const json_t *way = NULL;
    json_each(way, json_object_get(report, "exits"))
        put_yaml(out, " WARNING: there is an exit (%s).", exit_describe(pool, way));
}

/* Here astbox reads the taxonomy more generously than its own table of mechanisms does. */
static void explain_routes(struct buf *out, const json_t *report)
{
    const json_t *way = NULL;
    json_each(way, json_object_get(report, "exits")) {
        if (!streq(json_text_at(way, "kind"), "credential"))
            continue;
        buf_add(out, " Reading: astbox gives S:4 because the sandbox has no network device, and "
                     "counts a credential route as an exit. The route's proxy terminates TLS, and "
                     "the taxonomy gives such proxies S:2 or S:3 at this layer.");
        return;
    }
}

static void render_note(struct pool *pool, struct buf *out, const json_t *report, enum layer layer)
{
    struct fingerprint levels = card_fingerprint(report);
    int strength = levels.strength[layer];
    int granularity = levels.granularity[layer];
    if (*card_mechanism(report, layer))
        put_yaml(out, "%s. ", card_mechanism(report, layer));
    if (strength == DASH)
        put_yaml(out, "S:null — %s.", card_strength_name(report, layer));
    else
        put_yaml(out, "S:%d — %s: %s.", strength, strength_name(strength),
                 strength_reasons[strength]);
    if (granularity == DASH)
        put_yaml(out, " G:null — %s.", strength == DASH ? "nothing to grade" : "not measured");
    else
        put_yaml(out, " G:%d — %s.", granularity, granularity_reasons[granularity]);
    if (granularity == 1 && json_object_get(report, "subject"))
        buf_add(out, " Trying cannot show a finer control, if there is one.");

    if (*card_held(report, layer).text)
        put_yaml(out, " Evidence: astbox's probe, %s; %s checks held.",
                 is_witnessed(report) ? "with a witness outside" : "from inside only",
                 card_held(report, layer).text);
    name_checks(out, report, layer, "held", " Held: ");
    name_checks(out, report, layer, "attested", " Attested by the supervisor, not tried: ");
    name_checks(out, report, layer, "breached", " WARNING: breached: ");
    name_checks(out, report, layer, "inconclusive", " NEEDS REVIEW: inconclusive: ");
    if (layer == LAYER_NETWORK)
        name_exits(pool, out, report);
    if (layer == LAYER_NETWORK && strength == MAX_STRENGTH)
        explain_routes(out, report);
}

static void render_notes(struct pool *pool, struct buf *out, const json_t *report)
{
    struct fingerprint levels = card_fingerprint(report);
    bool any = false;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (levels.strength[layer] > 1)
            continue;
        put_yaml(out, "%s%s (%s: %s)", any ? ", " : "Gaps: ", layer_id(layer), layer_name(layer),
                 card_strength_name(report, layer));
        any = true;
    }
    buf_add(out, any ? "." : "Gaps: no layer is below 2.");
    fact_list facts = card_facts(pool, report);
    list_each(fact, facts)
        put_yaml(out, " %s: %s.", fact->label, fact->text);
    const char *kernel = json_text_at(json_object_get(report, "host"), "kernel");
    if (*kernel)
        put_yaml(out, " Measured on Linux %s.", kernel);
}

static const char *yaml_level(int level)
{
    return level == DASH ? "null" : level_text(level);
}

void entry_render(struct buf *out, const json_t *report)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct fingerprint levels = card_fingerprint(report);
    put_yaml(out, "- name: \"%s\"\n  portability:\n  - linux\n  layers:\n",
             card_name(&pool, report));
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        put_yaml(out, "    %s:\n      s: %s\n      g: %s\n      note: \"", layer_id(layer),
                 yaml_level(levels.strength[layer]), yaml_level(levels.granularity[layer]));
        render_note(&pool, out, report, layer);
        buf_add(out, "\"\n");
    }
    buf_add(out, "  notes: \"");
    render_notes(&pool, out, report);

    time_t now = time(NULL);
    struct tm today = {0};
    (void)gmtime_r(&now, &today);
    buf_format(out, "\"\n  last_reviewed: '%04d-%02d-%02d'\n  evidence_level: %s\n",
               today.tm_year + 1900, today.tm_mon + 1, today.tm_mday,
               is_witnessed(report) ? "verified" : "inferred");
}
