/* The page's panel: a section for each card as a whole, and one for each of its layers. */
#include "launcher/report/baseline.h"
#include "launcher/report/card.h"
#include "launcher/report/formats.h"
#include "launcher/report/markup.h"

static void add_term(struct buf *out, const char *term, const char *text)
{
    if (*text)
        put_xml(out, "<dt>%s</dt><dd>%s</dd>\n", term, text);
}

static void render_threats(struct buf *out, const json_t *card)
{
    struct fingerprint levels = card_fingerprint(card);
    buf_add(out, "<h3>Threats</h3>\n<ul class=\"threats\">\n");
    array_each(threat, threats) {
        struct fingerprint gap = threat_gap(threat, &levels);
        if (!threat->is_half)
            put_xml(
                out, "<li><i role=\"img\" aria-label=\"%s\"></i> %s %s <small>%s%s</small></li>\n",
                coverage_name(threat_coverage(threat, &levels)), threat->id, threat->name,
                fingerprint_is_blank(&gap) ? "" : "needs ", fingerprint_format_target(&gap).text);
    }
    buf_add(out, "</ul>\n");
}

static void render_summary(struct pool *pool, struct buf *out, const json_t *card)
{
    strings missed = target_failures(pool, card);
    list_each(failure, missed)
        put_xml(out, "<p class=\"failure\">%s</p>\n", *failure);
    strings regressions = baseline_failures(pool, card);
    list_each(failure, regressions)
        put_xml(out, "<p class=\"failure\">Since the baseline, %s</p>\n", *failure);

    buf_add(out, "<dl>\n");
    fact_list facts = card_facts(pool, card);
    list_each(fact, facts)
        add_term(out, fact->label, fact->text);
    add_term(out, "Baseline", json_text_at(baseline_of(card), "fingerprint"));
    add_term(out, "Kernel", json_text_at(json_object_get(card, "host"), "kernel"));
    add_term(out, "Reviewed", json_text_at(card, "last_reviewed"));
    add_term(out, "Notes", json_text_at(card, "notes"));
    const json_t *warning = NULL;
    json_each(warning, json_object_get(card, "warnings"))
        add_term(out, "Warning", json_text_of(warning));
    buf_add(out, "</dl>\n");
    render_threats(out, card);
}

static void render_check(struct buf *out, const json_t *check, bool open)
{
    const char *result = json_text_at(check, "result");
    put_xml(out,
            "<details%s><summary><code>%s</code> <span class=\"badge\" data-kind=\"%s\">%s</span>"
            "</summary>\n<dl>\n",
            open ? " open" : "", json_text_at(check, "id"), result, result);
    add_term(out, "Means", check_blocks(check) ? check_meaning(check) : "");
    add_term(out, streq(result, "attested") ? "Supervisor" : "Probe",
             json_text_at(check, "detail"));
    add_term(out, "Witness", json_text_at(check, "witness"));
    add_term(out, "Fix", check_blocks(check) ? check_fix(check) : "");
    add_term(out, "Scored",
             json_is_false(json_object_get(check, "scored")) ? "no: no level depends on it" : "");
    buf_add(out, "</dl></details>\n");
}

static void render_layer(struct pool *pool, struct buf *out, const json_t *card, enum layer layer)
{
    int target = json_level_at(card_layer(card, layer), "target");
    put_xml(out, "<h2>%s %s <span class=\"score\" data-s=\"%s\">%s</span></h2>\n<dl>\n",
            layer_id(layer), layer_name(layer), level_text(card_fingerprint(card).strength[layer]),
            card_score(card, layer).text);
    add_term(out, "Strength", card_strength_name(card, layer));
    if (target != DASH)
        add_term(out, "Target",
                 pool_format(pool, "%d, %s", target,
                             layer_misses_target(card, layer) ? "NOT MET" : "reached"));
    add_term(out, "Mechanism", card_mechanism(card, layer));
    add_term(out, "Evidence", json_text_at(card, "evidence"));
    add_term(out, "Held", card_held(card, layer).text);
    buf_add(out, "</dl>\n");
    if (json_array_size(card_checks(card, layer)) == 0)
        buf_add(out, "<p class=\"quiet\">No checks stand behind this score.</p>\n");

    /* Failed checks come first. */
    const json_t *check = NULL;
    json_each(check, card_checks(card, layer)) {
        if (check_blocks(check))
            render_check(out, check, check_is_news(card, layer, check));
    }
    json_each(check, card_checks(card, layer)) {
        if (!check_blocks(check))
            render_check(out, check, false);
    }
}

void evidence_render(struct buf *out, const json_t *card, const char *row_id)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *name = card_name(&pool, card);
    put_xml(out, "<section id=\"%s\">\n<p class=\"over\">Score card</p>\n<h2>%s</h2>\n", row_id,
            name);
    render_summary(&pool, out, card);
    buf_add(out, "</section>\n");
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        put_xml(out, "<section id=\"%s-%s\">\n<p class=\"over\">%s</p>\n", row_id, layer_id(layer),
                name);
        render_layer(&pool, out, card, layer);
        buf_add(out, "</section>\n");
    }
}
