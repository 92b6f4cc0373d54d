#include "launcher/modules/environment/keys.h"

#include <ctype.h>

int environment_add_variable(struct pool *pool, setting_list *variables, struct setting variable,
                             struct error *err)
{
    const char *name = variable.value;
    size_t length = strcspn(name, "=");
    bool valid = length > 0;
    for (size_t i = 0; i < length; i++) {
        bool wildcard = name[i] == '*' && !name[length];
        valid &= isalnum((unsigned char)name[i]) || strchr("_.-", name[i]) || wildcard;
    }
    if (!valid)
        return fail_input(err, "%s: '%.*s' is not the name of a variable", variable.origin,
                          (int)(length < 64 ? length : 64), name);
    list_add(pool, *variables, variable);
    return 0;
}

static int add(const struct key_input *input, const char *value, const char *origin)
{
    return environment_add_variable(input->pool, &input->profile->variables,
                                    (struct setting){value, origin}, input->err);
}

static int parse_pass(void *self, const struct key_input *input)
{
    (void)self;
    const struct node *node = input->node;
    if (input->dir && strchr(node->text, '='))
        return fail_input(input->err, "%s: 'pass' takes names; give a value under 'set'",
                          node->origin);
    return add(input, node->text, node->origin);
}

static int parse_set(void *self, const struct key_input *input)
{
    (void)self;
    if (node_expect_map(input->node, NULL, input->err) < 0)
        return -1;
    list_each(item, input->node->children) {
        if (item->kind != NODE_NULL && node_expect_text(item, input->err) < 0)
            return -1;
        if (strchr(item->key, '='))
            return fail_input(input->err, "%s: write a variable as 'NAME: value'", item->origin);
        if (add(input, pool_format(input->pool, "%s=%s", item->key, item->text), item->origin) < 0)
            return -1;
    }
    return 0;
}

const struct key environment_keys[] = {
    {"env.pass", "--env", NULL, "NAME[=VALUE]", "pass a variable, or set one", KEY_LIST,
     .parse = parse_pass},
    {"env.set", .form = KEY_TREE, .parse = parse_set},
    {0},
};
