/* A YAML or JSON document as a small tree that remembers where each value was written. */
#pragma once

#include "common/error.h"
#include "common/pool.h"

enum {
    DOCUMENT_MAX_BYTES = 1024 * 1024,
    DOCUMENT_MAX_DEPTH = 32,
    DOCUMENT_MAX_ITEMS = 4096, /* in one list or mapping */
};

enum node_kind {
    NODE_NULL,
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_kind kind;
    const char *origin; /* "FILE:LINE", to start a message with */
    const char *key;    /* the key that it stands under; a list's items share the list's */
    const char *text;
    LIST(struct node) children;
};

/* An empty document is NODE_NULL. Repeated keys, aliases and tags are errors. */
int document_parse(struct pool *pool, const char *name, const char *bytes, size_t length,
                   struct node *root, struct error *err);

/* Checks that NODE is a mapping, or empty, and that its keys are among KEYS (NULL-terminated).
 * With KEYS as NULL, any key will do. */
int node_expect_map(const struct node *node, const char *const *keys, struct error *err);
int node_expect_text(const struct node *node, struct error *err);
int node_get_bool(const struct node *node, bool *value, struct error *err);

/* The value under KEY, or NULL when MAP is NULL or the key is missing or empty. */
const struct node *node_find(const struct node *map, const char *key);

/* NODE as a list: a single value is a list of one, and NULL is a list of none. */
typedef LIST(const struct node) node_list;
node_list node_items(const struct node *node);
