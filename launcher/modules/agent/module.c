#include "common/path.h"
#include "launcher/modules/agent/agent.h"
#include "launcher/modules/home/home.h"

struct agent {
    const char *name;
    strings command;
    struct setting install;
};

static int parse_command(void *data, const struct key_input *input)
{
    struct agent *self = data;
    self->command = (strings){0};
    node_list words = node_items(input->node);
    list_each(word, words) {
        if (node_expect_text(word, input->err) < 0)
            return -1;
        list_add(input->pool, self->command, word->text);
    }
    if (words.count == 0 || words.count > AGENT_MAX_WORDS || !*self->command.items[0])
        return fail_input(input->err, "%s: 'command' is a program and up to %d arguments",
                          input->node->origin, AGENT_MAX_WORDS - 1);
    self->name = path_name(self->command.items[0]);
    return 0;
}

static const struct key keys[] = {
    {"agent.command", .form = KEY_TREE, .parse = parse_command},
    {"agent.install", .form = KEY_TEXT, .offset = offsetof(struct agent, install)},
    {0},
};

strings agent_command(const struct profile *profile)
{
    return ((const struct agent *)profile_module(profile, &agent_module))->command;
}

void agent_set_name(struct profile *profile, const char *name)
{
    ((struct agent *)profile_module(profile, &agent_module))->name = name;
}

static bool select_module(void *data, struct context *context)
{
    const struct agent *self = data;
    if (self->command.count > 0)
        home_keep_by_default(context);
    return self->command.count > 0;
}

/* An image has programs of its own, and `astbox run` may have been given another command. */
static int check_installed(const struct agent *self, struct context *context, struct error *err)
{
    const char *program = self->command.items[0];
    if (!context->command || !streq(context->command[0], program) || context->view.image.path ||
        host_find_program(context->pool, context->host, context->view.workspace, program))
        return 0;
    if (!self->install.value)
        return fail(err, "%s is not on PATH; install it first", program);
    return fail(err, "%s is not on PATH; install it with '%s'", program, self->install.value);
}

/* The checkouts that --worktree makes belong to the project beside them. */
static const char *project_of(struct pool *pool, const char *workspace)
{
    const char *suffix = strstr(workspace, AGENT_WORKTREES_SUFFIX "/");
    return suffix && suffix[-1] != '/' ? pool_copy_n(pool, workspace, (size_t)(suffix - workspace))
                                       : workspace;
}

static int expose(void *data, struct context *context, struct error *err)
{
    const struct agent *self = data;
    home_name_by_default(context, self->name, project_of(context->pool, context->view.workspace));
    return check_installed(self, context, err);
}

const struct module agent_module = {
    .name = "agent",
    .size = sizeof(struct agent),
    .keys = keys,
    .select = select_module,
    .expose = expose,
};
