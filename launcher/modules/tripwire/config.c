#include "launcher/modules/tripwire/config.h"

#include "common/quantity.h"
#include "common/text.h"

const char *const trigger_names[TRIGGER_COUNT + 1] = {
    "network-denied", "action-denied", "syscall-denied", "protected-path", "limit", "decoy", NULL,
};
const char *const response_names[RESPONSE_COUNT + 1] = {"alert", "revoke", "freeze", "kill", NULL};

/* Returns the place in NAMES of the word under KEY. */
static int read_choice(const struct node *tripwire, const char *key, const char *const *names,
                       struct error *err)
{
    const struct node *node = node_find(tripwire, key);
    if (node && node_expect_text(node, err) < 0)
        return -1;
    SCOPED(buf_free) struct buf choices = {0};
    for (int i = 0; names[i]; i++) {
        if (node && streq(node->text, names[i]))
            return i;
        buf_format(&choices, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    if (!node)
        return fail_input(err, "%s: a tripwire needs '%s': %s", tripwire->origin, key,
                          choices.data);
    return fail_input(err, "%s: '%s' is %s, not '%.64s'; the nearest is '%s'", node->origin, key,
                      choices.data, node->text, text_nearest(node->text, names));
}

static int read_count(const struct node *node, uint64_t *count, struct error *err)
{
    if (node_expect_text(node, err) < 0)
        return -1;
    if (quantity_parse(QUANTITY_WHOLE, node->text, count, err) < 0 || *count == 0 ||
        *count > MAX_EVENT_COUNT)
        return fail_input(err, "%s: 'count' is a whole number from 1 to %d, not '%.64s'",
                          node->origin, MAX_EVENT_COUNT, node->text);
    return 0;
}

static int read_tripwire(const struct key_input *input, const struct node *node,
                         struct tripwire *tripwire)
{
    static const char *const keys[] = {"when", "count", "do", "hook", NULL};
    struct error *err = input->err;
    int trigger = 0;
    int response = 0;
    if (node_expect_map(node, keys, err) < 0 ||
        (trigger = read_choice(node, "when", trigger_names, err)) < 0 ||
        (response = read_choice(node, "do", response_names, err)) < 0)
        return -1;
    *tripwire = (struct tripwire){node->origin, trigger, 1, .response = response};
    const struct node *count = node_find(node, "count");
    if (count && read_count(count, &tripwire->count, err) < 0)
        return -1;
    return hook_read(input, node_find(node, "hook"), &tripwire->hook);
}

int tripwires_read(tripwire_list *tripwires, const struct key_input *input)
{
    node_list items = node_items(input->node);
    list_each(item, items) {
        struct tripwire tripwire;
        if (read_tripwire(input, item, &tripwire) < 0)
            return -1;
        if (tripwires->count == MAX_TRIPWIRES)
            return fail_input(input->err, "%s: there are more than %d tripwires", item->origin,
                              MAX_TRIPWIRES);
        list_add(input->pool, *tripwires, tripwire);
    }
    return 0;
}

bool tripwires_wait_for(const tripwire_list *tripwires, enum trigger trigger)
{
    list_each(tripwire, *tripwires) {
        if (tripwire->trigger == trigger)
            return true;
    }
    return false;
}
