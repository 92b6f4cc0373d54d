/* The part of a report that is the same whoever built the sandbox. */
#include "launcher/core/score_card.h"
#include "probe/score/aisi.h"
#include "probe/score/threats.h"

json_t *json_level(int level)
{
    return level == DASH ? json_null() : json_integer(level);
}

json_t *json_threats(const struct fingerprint *fingerprint)
{
    json_t *object = json_object();
    array_each(threat, threats)
        json_put(object, threat->id,
                 json_text(coverage_name(threat_coverage(threat, fingerprint))));
    return object;
}

static json_t *checks_of(const struct evidence *evidence, enum layer layer)
{
    json_t *checks = json_array();
    for (size_t i = 0; evidence && i < check_count(); i++) {
        const struct check *check = check_at(i);
        if (check_layer(check) != layer || evidence->probe.outcomes[i].status == ATTEMPT_LEFT_OUT)
            continue;
        enum result result = evidence_result(evidence, i);
        json_t *entry =
            json_pack("{ss ss so so sb}", "id", check->id, "result", result_name(result), "detail",
                      json_text(evidence_detail(evidence, i)), "witness",
                      json_text(evidence->witness.outcomes[i].detail), "scored",
                      check->aspect != ASPECT_HARDENING);
        if (result == RESULT_BREACHED) {
            json_put(entry, "meaning", json_text(check->breach));
            json_put(entry, "fix", json_text(check->fix));
        }
        json_add(checks, entry);
    }
    return checks;
}

static json_t *layers_of(const struct score_card *card)
{
    const struct fingerprint *score = &card->verdict->score;
    json_t *layers = json_object();
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        json_put(layers, layer_id(layer),
                 json_pack("{so so so ss so}", "target", json_level(card->target->strength[layer]),
                           "strength", json_level(score->strength[layer]), "granularity",
                           json_level(score->granularity[layer]), "mechanism",
                           card->mechanisms[layer] ? card->mechanisms[layer] : "none", "checks",
                           checks_of(card->evidence, layer)));
    return layers;
}

json_t *json_exits(exits ways)
{
    json_t *list = json_array();
    list_each(way, ways)
        json_add(list, json_pack("{ss so so sb}", "kind", way->kind, "to", json_text(way->to),
                                 "name", json_text(way->name), "ruled", way->ruled));
    return list;
}

json_t *json_score_card(const struct score_card *card)
{
    const struct verdict *verdict = card->verdict;
    const struct fingerprint *score = &verdict->score;
    json_t *report = json_object();
    json_put(report, "schema", json_integer(REPORT_SCHEMA));
    json_put(report, "target", json_text(fingerprint_format_target(card->target).text));
    json_put(report, "fingerprint", json_text(fingerprint_format(score).text));
    json_put(report, "met", json_boolean(verdict->met));
    json_put(report, "failures", json_texts(&verdict->failures));
    json_put(report, "evidence", json_text(card->standing));
    json_put(report, "aisi",
             json_text(aisi_format(score, verdict->exits.count > 0, card->evidence).text));
    json_put(report, "layers", layers_of(card));
    json_put(report, "threats", json_threats(score));
    json_put(report, "exits", json_exits(verdict->exits));
    return report;
}

json_t *report_of_fingerprint(const struct fingerprint *fingerprint)
{
    json_t *layers = json_object();
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        json_put(layers, layer_id(layer),
                 json_pack("{so so}", "strength", json_level(fingerprint->strength[layer]),
                           "granularity", json_level(fingerprint->granularity[layer])));
    json_t *gaps = json_object();
    array_each(threat, threats) {
        struct fingerprint gap = threat_gap(threat, fingerprint);
        if (!fingerprint_is_blank(&gap))
            json_put(gaps, threat->id, json_text(fingerprint_format_target(&gap).text));
    }
    return json_pack("{si ss so so so}", "schema", REPORT_SCHEMA, "fingerprint",
                     fingerprint_format(fingerprint).text, "layers", layers, "threats",
                     json_threats(fingerprint), "gaps", gaps);
}

json_t *json_host(const struct host *host)
{
    return json_pack("{so sb si ss}", "kernel", json_text(host->kernel), "user_namespaces",
                     !host->why_no_namespaces, "landlock_abi", host->landlock_abi, "cgroup",
                     host->cgroup);
}
