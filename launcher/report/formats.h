/* Score cards in every format. Each is drawn from the JSON alone, so that a saved report is shown
 * just as a fresh one is. */
#pragma once

#include "launcher/report/saved.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_JUNIT,
    FORMAT_MARKDOWN,
    FORMAT_HTML,
    FORMAT_CARD,
    FORMAT_COUNT,
};

#define PUBLISHED_SOURCE "The Agent Sandbox Taxonomy v1.0"
#define PUBLISHED_ADDRESS "https://github.com/kajogo777/the-agent-sandbox-taxonomy"

extern const char *const format_names[FORMAT_COUNT + 1];

/* COLOUR applies to text alone. */
int render_report(struct buf *out, json_t *report, enum format format, bool colour,
                  struct error *err);

/* A comparison is the list REPORTS beside the products in a file or, with PRODUCTS_FILE as NULL,
 * beside the published ones. */
int comparison_make(json_t *reports, const struct saved_file *products_file, json_t **comparison,
                    struct error *err);
int render_comparison(struct buf *out, const json_t *comparison, enum format format, bool colour,
                      struct error *err);

/* For formats.c; each is in the file of its name. */
void junit_render(struct buf *out, const json_t *reports);
void entry_render(struct buf *out, const json_t *report);
void markdown_render_report(struct buf *out, const json_t *report);
void markdown_render_comparison(struct buf *out, const json_t *comparison);
void html_render(struct buf *out, const json_t *comparison);
/* For html.c: the hidden sections that a click on CARD's row shows. */
void evidence_render(struct buf *out, const json_t *card, const char *row_id);
