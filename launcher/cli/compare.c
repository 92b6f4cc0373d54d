#include "launcher/cli/card.h"

enum {
    MAX_REPORTS = 256
};

static const char *stem_of(struct pool *pool, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return pool_copy_n(pool, name, strlen(name) - (ends_with(name, ".json") ? strlen(".json") : 0));
}

/* A row is named after its file, which the user chose; by the whole path if two files share a name.
 * A pipe has no name, and is NULL. */
static const char *name_for(struct pool *pool, const strings *paths, const char *path)
{
    if (streq(path, "-") || starts_with(path, "/dev/fd/") || streq(path, "/dev/stdin"))
        return NULL;
    const char *stem = stem_of(pool, path);
    list_each(other, *paths) {
        if (*other != path && streq(stem, stem_of(pool, *other)))
            return path;
    }
    return stem;
}

struct compared {
    struct saved_file *reports; /* one for each operand */
    struct saved_file products; /* its path is NULL for the published ones */
};

static int render_compared(struct invocation *invocation, const void *data, struct rendering *out)
{
    const struct compared *files = data;
    struct error *err = &invocation->error;
    const strings *paths = &invocation->operands;
    SCOPED_JSON reports = json_array();
    for (size_t i = 0; i < paths->count; i++) {
        json_t *report = NULL;
        if (report_parse(&files->reports[i], &report, err) < 0)
            return -1;
        json_add(reports, report);
        json_put(report, "name", json_text(name_for(invocation->pool, paths, paths->items[i])));
    }
    const struct saved_file *products = files->products.path ? &files->products : NULL;
    SCOPED_JSON comparison = NULL;
    if (comparison_make(reports, products, &comparison, err) < 0)
        return -1;
    return render_comparison(&out->text, comparison, out->format, out->has_colour, err);
}

static int perform_compare(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    const strings *paths = &invocation->operands;
    const char *products = option_value(invocation, OPTION_PRODUCTS);
    if (paths->count == 0 && !products)
        return fail_input(err,
                          "compare needs a report, which 'astbox verify --format json' writes");
    if (paths->count > MAX_REPORTS)
        return fail_input(err, "compare takes at most %d reports", MAX_REPORTS);

    struct compared files = {
        .reports = pool_alloc(invocation->pool, paths->count * sizeof *files.reports)};
    for (size_t i = 0; i < paths->count; i++) {
        if (saved_file_read(invocation, paths->items[i], &files.reports[i]) < 0)
            return -1;
    }
    SCOPED_RENDERING out = output_rendering(invocation);
    if ((products && saved_file_read(invocation, products, &files.products) < 0) ||
        render_confined(invocation, render_compared, &files, &out) < 0)
        return -1;
    return output_text(invocation, &out.text);
}

const struct command command_compare = {
    .name = "compare",
    .perform = perform_compare,
    .groups = GROUP_CARD | GROUP_COMPARE,
    .operands = "REPORT...",
    .summary = "show saved reports side by side with the published score cards",
    .details = "A report is what --format json writes; '-' reads one from standard input.\n"
               "\n"
               "Examples:\n"
               "  astbox compare ours.json theirs.json\n"
               "  astbox compare --format html ours.json theirs.json >cards.html\n"
               "  astbox compare --format html --products products.yaml ours.json >cards.html\n",
};
