#include "launcher/modules/rules/commands.h"

#include "common/text.h"

#define SPACES " \t\r\n"

struct command_rule command_rule_make(struct pool *pool, bool allow, const char *origin,
                                      const char *text)
{
    const char *name = pool_format(pool, "%s (%s %s)", origin, allow ? "allow" : "deny", text);
    return (struct command_rule){allow, name, text_split(pool, text, SPACES)};
}

bool command_rule_is_in(const struct node *item)
{
    if (item->kind != NODE_MAP || item->children.count != 1)
        return false;
    const struct node *map = &item->children.items[0];
    list_each(condition, map->children) {
        if (map->kind == NODE_MAP && streq(condition->key, "command"))
            return true;
    }
    return false;
}

/* A rule that no command could match would be silently useless. */
static int check_command(const struct node *command, struct error *err)
{
    if (node_expect_text(command, err) < 0)
        return -1;
    const char *program = command->text + strspn(command->text, SPACES);
    if (!*program)
        return fail_input(err, "%s: 'command' is empty", command->origin);
    if (strpbrk(program, "|&;<>\"'`"))
        return fail_input(err,
                          "%s: a rule sees one program and its arguments, and no shell syntax; "
                          "write ? for such a character within an argument",
                          command->origin);
    if (!strchr("/*", *program) && memchr(program, '/', strcspn(program, SPACES)))
        return fail_input(err, "%s: give the program's name alone, or its full path",
                          command->origin);
    return 0;
}

static int read_rule(struct pool *pool, const struct node *item, command_rules *rules,
                     struct error *err)
{
    static const char *const verdicts[] = {"allow", "deny", NULL};
    const struct node *map = &item->children.items[0];
    if (node_expect_map(item, verdicts, err) < 0)
        return -1;
    if (map->children.count > 1)
        return fail_input(err,
                          "%s: a rule with 'command' takes no other key; write the arguments "
                          "after the program, as in 'command: git push'",
                          map->origin);
    node_list commands = node_items(node_find(map, "command"));
    if (commands.count == 0)
        return fail_input(err, "%s: 'command' is empty", map->origin);
    list_each(command, commands) {
        if (check_command(command, err) < 0)
            return -1;
        list_add(pool, *rules,
                 command_rule_make(pool, streq(map->key, "allow"), command->origin, command->text));
    }
    return 0;
}

int command_rules_read(struct pool *pool, const struct node *section, command_rules *rules,
                       struct error *err)
{
    command_rules own = {0};
    node_list items = node_items(section);
    list_each(item, items) {
        if (command_rule_is_in(item) && read_rule(pool, item, &own, err) < 0)
            return -1;
        if (own.count + rules->count > MAX_COMMAND_RULES)
            return fail_input(err, "%s: more than %d commands in rules", item->origin,
                              MAX_COMMAND_RULES);
    }
    list_each(inherited, *rules)
        list_add(pool, own, *inherited);
    *rules = own;
    return 0;
}
