#include "launcher/report/formats.h"

#include "launcher/report/card.h"
#include "launcher/report/text.h"

const char *const format_names[FORMAT_COUNT + 1] = {
    [FORMAT_TEXT] = "text",         [FORMAT_JSON] = "json", [FORMAT_JUNIT] = "junit",
    [FORMAT_MARKDOWN] = "markdown", [FORMAT_HTML] = "html", [FORMAT_CARD] = "card",
};

int comparison_make(json_t *reports, const struct saved_file *products_file, json_t **comparison,
                    struct error *err)
{
    json_t *products = NULL;
    if (products_parse(products_file, &products, err) < 0)
        return -1;
    *comparison = json_pack("{si sO so so sb}", "schema", REPORT_SCHEMA, "reports", reports,
                            "products", products, "products_from",
                            json_text(products_file ? products_file->path : PUBLISHED_SOURCE),
                            "published", !products_file);
    if (!*comparison)
        out_of_memory();
    return 0;
}

/* An entry needs a score, and a test suite needs a verdict: an empty one would pass. */
static int check_suitable(const json_t *reports, enum format format, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    if ((format == FORMAT_CARD || format == FORMAT_JUNIT) && json_array_size(reports) == 0)
        return fail_input(err, "--format %s needs a report", format_names[format]);
    const json_t *report = NULL;
    json_each(report, reports) {
        if (format == FORMAT_CARD && card_is_refusal(report))
            return fail_input(err, "%.64s was never measured, so it has no card",
                              card_name(&pool, report));
        if (format == FORMAT_JUNIT && !json_object_get(report, "evidence"))
            return fail_input(err, "--format junit needs checks, and a fingerprint has none");
    }
    return 0;
}

int render_comparison(struct buf *out, const json_t *comparison, enum format format, bool colour,
                      struct error *err)
{
    const json_t *reports = json_object_get(comparison, "reports");
    const json_t *report = NULL;
    if (check_suitable(reports, format, err) < 0)
        return -1;
    switch (format) {
    case FORMAT_JSON:
        json_render(out, comparison);
        break;
    case FORMAT_JUNIT:
        junit_render(out, reports);
        break;
    case FORMAT_MARKDOWN:
        markdown_render_comparison(out, comparison);
        break;
    case FORMAT_HTML:
        html_render(out, comparison);
        break;
    case FORMAT_CARD:
        json_each(report, reports)
            entry_render(out, report);
        break;
    default:
        render_side_by_side(out, comparison, colour);
    }
    return 0;
}

int render_report(struct buf *out, json_t *report, enum format format, bool colour,
                  struct error *err)
{
    if (format == FORMAT_TEXT) {
        render_score_card(out, report, colour);
    } else if (format == FORMAT_JSON) {
        json_render(out, report);
    } else if (format == FORMAT_MARKDOWN) {
        markdown_render_report(out, report);
    } else {
        /* The other formats are the same for one report as for many. */
        SCOPED_JSON reports = json_pack("[O]", report);
        SCOPED_JSON comparison = NULL;
        if (comparison_make(reports, NULL, &comparison, err) < 0)
            return -1;
        return render_comparison(out, comparison, format, colour, err);
    }
    return 0;
}
