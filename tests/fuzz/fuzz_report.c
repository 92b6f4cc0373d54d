/* A saved report or a products.yaml, drawn in every format. */
#include "launcher/core/report.h"
#include "launcher/report/baseline.h"
#include "launcher/report/formats.h"
#include "launcher/report/saved.h"
#include "tests/fuzz/fuzz.h"

static void draw(json_t *report, const json_t *comparison)
{
    for (enum format format = 0; format < FORMAT_COUNT; format++) {
        SCOPED(buf_free) struct buf out = {0};
        struct error err;
        /* A report's page would read the published cards each time. */
        if (report && format != FORMAT_HTML)
            (void)render_report(&out, report, format, false, &err);
        if (format == FORMAT_TEXT || format == FORMAT_MARKDOWN || format == FORMAT_HTML)
            (void)render_comparison(&out, comparison, format, false, &err);
        require(is_inert(&out));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char no_products[] = "products: []";
    const struct saved_file file = {"input", (const char *)data, size};
    const struct saved_file none = {"none", no_products, strlen(no_products)};
    SCOPED_JSON report = NULL;
    SCOPED_JSON reports = json_array();
    SCOPED_JSON comparison = NULL;
    struct error err;
    if (report_parse(&file, &report, &err) == 0) {
        SCOPED_JSON earlier = json_deep_copy(report);
        baseline_compare(report, earlier, "earlier.json");
        /* Against one with no settings, every setting differs. */
        json_put(earlier, "configuration", json_object());
        baseline_compare(earlier, report, "later.json");
        baseline_compare(report, earlier, "earlier.json");
        json_add(reports, json_incref(report));
    }
    if (comparison_make(reports, report ? &none : &file, &comparison, &err) == 0)
        draw(report, comparison);
    return 0;
}
