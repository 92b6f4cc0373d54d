/* astbox agent: `astbox run`, with the profile and the command of a coding agent. */
#include "launcher/modules/agent/agent.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/cli/agent_worktree.h"
#include "launcher/core/library.h"

struct launch {
    const char *name;
    strings arguments;  /* the user's, for the agent */
    const char **words; /* the whole command, once the profiles have been read */
};

static strings agent_names(struct invocation *invocation)
{
    strings names = {0};
    strings profiles = library_names(invocation->pool, &invocation->host);
    list_each(profile, profiles) {
        if (starts_with(*profile, AGENT_PROFILE_PREFIX))
            list_add(invocation->pool, names, *profile + strlen(AGENT_PROFILE_PREFIX));
    }
    return names;
}

static int check_name(struct invocation *invocation, const char *name)
{
    strings names = agent_names(invocation);
    if (name && strings_contain(&names, name))
        return 0;
    SCOPED(buf_free) struct buf known = {0};
    list_each(each, names)
        buf_format(&known, "%s%s", known.length ? ", " : "", *each);
    if (!name)
        return fail_input(&invocation->error, "agent needs the name of one: %s", buf_text(&known));
    return fail_input(&invocation->error,
                      "there is no agent '%.64s'; there are %s, and a profile "
                      "named " AGENT_PROFILE_PREFIX "%.64s would add it",
                      name, buf_text(&known), name);
}

/* A later profile may change the agent's path or arguments. It must not make it another agent. */
static int check_same_agent(struct invocation *invocation, const char *program)
{
    struct library library = {.pool = invocation->pool, .host = &invocation->host};
    struct profile *alone = profile_new(invocation->pool, invocation->modules);
    if (library_add(&library, invocation->first_profile, &invocation->error) < 0 ||
        library_apply(&library, alone, &invocation->error) < 0)
        return -1;
    strings own = agent_command(alone);
    if (own.count == 0 || streq(path_name(own.items[0]), path_name(program)))
        return 0;
    return fail_input(&invocation->error,
                      "%s starts %s, but another profile would start %.64s in its place; take that "
                      "agent out of -p, or out of the 'extends' of astbox.yaml",
                      invocation->first_profile, own.items[0], program);
}

static int fill_command(struct invocation *invocation, struct profile *profile)
{
    const struct launch *launch = invocation->amend_data;
    strings command = agent_command(profile);
    if (command.count == 0)
        return fail_input(&invocation->error,
                          "the profile " AGENT_PROFILE_PREFIX "%s has no 'agent.command'",
                          launch->name);
    if (check_same_agent(invocation, command.items[0]) < 0)
        return -1;
    agent_set_name(profile, launch->name);
    size_t count = 0;
    list_each(word, command)
        launch->words[count++] = *word;
    list_each(word, launch->arguments)
        launch->words[count++] = *word;
    invocation->operands.count = count;
    return 0;
}

static int perform_agent(struct invocation *invocation)
{
    strings operands = invocation->operands;
    if (check_name(invocation, operands.count > 0 ? operands.items[0] : NULL) < 0)
        return -1;
    struct launch *launch = pool_alloc(invocation->pool, sizeof *launch);
    *launch = (struct launch){
        .name = operands.items[0],
        .arguments = {operands.items + 1, operands.count - 1},
        .words = pool_alloc(invocation->pool, (AGENT_MAX_WORDS + operands.count) * sizeof(char *)),
    };
    launch->words[0] = launch->name;
    const char *branch = option_value(invocation, OPTION_WORKTREE);
    if (branch && worktree_enter(invocation, branch) < 0)
        return fail_within(&invocation->error, "--worktree");
    invocation->first_profile =
        pool_format(invocation->pool, AGENT_PROFILE_PREFIX "%s", launch->name);
    invocation->operands = (strings){launch->words, 1};
    invocation->amend_profile = fill_command;
    invocation->amend_data = launch;
    return command_run.perform(invocation);
}

const struct command command_agent = {
    .name = "agent",
    .perform = perform_agent,
    .groups = GROUP_PROFILE | GROUP_RUN | GROUP_AGENT,
    .runs_a_command = true,
    .operands = "NAME [ARGS...]",
    .summary = "start a coding agent in a sandbox, ready for work",
    .details = "NAME is claude, codex, gemini, opencode, aider, or any other that has a profile\n"
               "called agent-NAME. Options before it are astbox's, and all after it the agent's.\n"
               "\n"
               "Examples:\n"
               "  astbox agent claude\n"
               "  astbox agent claude --continue\n"
               "  astbox agent --allow registry.example.com codex\n"
               "  astbox agent --worktree fix-login claude \"fix the login page\"\n"
               "\n"
               "Exit status: as for 'astbox run'.\n",
};
