/* Reads the taxonomy's products.yaml into cards. It is somebody else's format and may grow, so
 * unknown keys are passed over. */
#include "common/policies.h"
#include "common/text.h"
#include "launcher/core/document.h"
#include "launcher/report/saved.h"

extern const struct embedded_file published_products[];

static int read_level(const struct node *layer, const char *key, int most, int *level,
                      struct error *err)
{
    static const char *const dashes[] = {"~", "-", "\u2013", "\u2014", NULL};
    const struct node *node = node_find(layer, key);
    if (node && node_expect_text(node, err) < 0)
        return -1;
    if (!node || text_matches(node->text, dashes))
        return 0;
    *level = node->text[0] - '0';
    if (strlen(node->text) != 1 || *level < 0 || *level > most)
        return fail_input(err, "%s: %s must be null or a whole number from 0 to %d, not '%.16s'",
                          node->origin, key, most, node->text);
    return 0;
}

static int read_levels(const struct node *layers, struct fingerprint *levels, struct error *err)
{
    static const char *const ids[] = {"L1", "L2", "L3", "L4", "L5", "L6", "L7", NULL};
    if (node_expect_map(layers, ids, err) < 0)
        return -1;
    for (int index = 0; index < LAYER_COUNT; index++) {
        const struct node *layer = node_find(layers, layer_id(index));
        if ((layer && node_expect_map(layer, NULL, err) < 0) ||
            read_level(layer, "s", MAX_STRENGTH, &levels->strength[index], err) < 0 ||
            read_level(layer, "g", MAX_GRANULARITY, &levels->granularity[index], err) < 0)
            return -1;
    }
    return 0;
}

/* The text under KEY as one line, since notes are often written as blocks. */
static json_t *prose_at(struct pool *pool, const struct node *map, const char *key)
{
    const struct node *node = node_find(map, key);
    if (!node || node->kind != NODE_TEXT || streq(node->text, "~"))
        return json_null();
    SCOPED(buf_free) struct buf prose = {0};
    strings words = text_split(pool, node->text, " \t\r\n");
    list_each(word, words)
        buf_format(&prose, "%s%s", prose.length ? " " : "", *word);
    return json_text(buf_text(&prose));
}

static int read_product(struct pool *pool, const struct node *product, json_t *cards,
                        struct error *err)
{
    if (node_expect_map(product, NULL, err) < 0)
        return -1;
    SCOPED_JSON name = prose_at(pool, product, "name");
    const struct node *layers = node_find(product, "layers");
    if (json_string_length(name) == 0 || !layers)
        return fail_input(err, "%s: a product needs a name and layers", product->origin);
    struct fingerprint levels = fingerprint_blank();
    if (read_levels(layers, &levels, err) < 0)
        return -1;

    json_t *card = report_of_fingerprint(&levels);
    json_add(cards, card);
    json_put(card, "name", json_incref(name));
    json_put(card, "evidence", prose_at(pool, product, "evidence_level"));
    json_put(card, "last_reviewed", prose_at(pool, product, "last_reviewed"));
    json_put(card, "notes", prose_at(pool, product, "notes"));
    for (int index = 0; index < LAYER_COUNT; index++)
        json_put(json_object_get(json_object_get(card, "layers"), layer_id(index)), "mechanism",
                 prose_at(pool, node_find(layers, layer_id(index)), "note"));
    return 0;
}

int products_parse(const struct saved_file *file, json_t **cards, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct saved_file published = {published_products[0].name, published_products[0].text,
                                         strlen(published_products[0].text)};
    file = file ? file : &published;
    struct node root;
    if (document_parse(&pool, file->path, file->bytes, file->length, &root, err) < 0)
        return -1;

    /* What --format card writes is a bare list. */
    const struct node *list = root.kind == NODE_LIST ? &root : node_find(&root, "products");
    if (!list || list->kind != NODE_LIST)
        return fail_input(err, "%s: expected a list under 'products:'", file->path);
    SCOPED_JSON loaded = json_array();
    list_each(product, list->children) {
        if (read_product(&pool, product, loaded, err) < 0)
            return -1;
    }
    *cards = json_incref(loaded);
    return 0;
}
