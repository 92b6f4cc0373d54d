/* A route's `from`: where on the host its secret is kept. */
#include "common/text.h"
#include "launcher/modules/egress/config.h"

bool config_is_variable(const char *name)
{
    static const char letters[] = "0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    return name[0] > '9' && strspn(name, letters) == strlen(name);
}

static bool is_anything(const char *text)
{
    return text;
}

static int read_command(struct pool *pool, const struct node *words,
                        const struct egress_origin *origin, struct source *source,
                        struct error *err)
{
    *source = (struct source){.kind = SOURCE_COMMAND, .dir = origin->dir};
    if (config_read_words(pool, words, is_anything, "text", &source->words, err) < 0 ||
        source->words.count == 0)
        return fail_input(err, "expected command:[PROGRAM, ARGUMENT...]");
    const char *program =
        host_find_program(pool, origin->host, origin->dir, source->words.items[0]);
    if (!program)
        return fail_input(err, "there is no program '%.80s' in PATH", source->words.items[0]);
    source->found_in_path = !strchr(source->words.items[0], '/');
    source->words.items[0] = program;
    return 0;
}

static int read_value(struct pool *pool, const char *kind, const struct node *value,
                      const struct egress_origin *origin, struct source *source, struct error *err)
{
    if (streq(kind, "command"))
        return read_command(pool, value, origin, source, err);
    bool is_text = value->kind == NODE_TEXT && value->text[0];
    if (is_text && streq(kind, "file")) {
        *source = (struct source){.kind = SOURCE_FILE};
        list_add(pool, source->words,
                 host_profile_path(pool, origin->host, origin->dir, value->text));
        return 0;
    }
    /* The value is not shown: it may be the secret itself, pasted in by mistake. */
    if (!is_text || !streq(kind, "env"))
        return fail_input(err, "'from' must be env:NAME, file:PATH or command:[PROGRAM, ...]");
    *source =
        (struct source){.kind = SOURCE_VARIABLE, .words = text_split(pool, value->text, ", ")};
    bool valid = source->words.count > 0;
    list_each(name, source->words)
        valid = valid && config_is_variable(*name);
    return valid ? 0 : fail_input(err, "'env:' must be followed by the name of a variable");
}

int config_read_source(struct pool *pool, const struct node *node,
                       const struct egress_origin *origin, struct source *source, struct error *err)
{
    const char *kind = "";
    struct node value = {0};
    const char *colon = node->kind == NODE_TEXT ? strchr(node->text, ':') : NULL;
    if (node->kind == NODE_MAP && node->children.count == 1) {
        value = node->children.items[0];
        kind = value.key;
    } else if (colon) {
        kind = pool_copy_n(pool, node->text, (size_t)(colon - node->text));
        value = (struct node){.kind = NODE_TEXT, .text = colon + 1};
        if (streq(kind, "command") &&
            document_parse(pool, "command", colon + 1, strlen(colon + 1), &value, err) < 0)
            return fail_within(err, "%s", node->origin);
    }
    if (read_value(pool, kind, &value, origin, source, err) < 0)
        return fail_within(err, "%s", node->origin);
    return 0;
}
