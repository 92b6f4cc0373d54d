#include "common/text.h"
#include "launcher/cli/cli.h"
#include "launcher/core/module.h"

/* The flags that say what sandbox to build are not here: they are keys of the profile. */
static const struct flag flags[] = {
    {"--path", NULL, "PATH", OPTION_PATH, GROUP_WHY, true,
     "say whether the profile lets it be read and written"},
    {"--host", NULL, "HOST[:PORT]", OPTION_HOST, GROUP_WHY, true,
     "say whether the profile lets it be reached"},
    {"--save-profile", NULL, "FILE", OPTION_SAVE_PROFILE, GROUP_WHY, false,
     "write a new profile that allows what the run was refused"},
    {"--profile", "-p", "NAME|FILE", OPTION_PROFILE, GROUP_PROFILE, true,
     "start from this profile (default: 'default'); a later one overrides"},
    {"--no-project", NULL, NULL, OPTION_NO_PROJECT, GROUP_PROFILE, true,
     "leave out the project's astbox.yaml"},
    {"--expect", NULL, "TARGET", OPTION_EXPECT, GROUP_EXPECT, false,
     "fail unless these levels are measured"},
    {"--exact", NULL, NULL, OPTION_EXACT, GROUP_EXPECT, true,
     "a named layer must measure exactly its level"},
    {"--timeout", NULL, "DURATION", OPTION_TIMEOUT, GROUP_WRAPPER, false,
     "give up on the wrapper after this long (default: 60s)"},
    {"--cgroup-parent", NULL, "GROUP", OPTION_CGROUP_PARENT, GROUP_DOCTOR, false,
     "make the run's cgroup beneath GROUP"},
    {"--quiet", "-q", NULL, OPTION_QUIET, GROUP_RUN, true, "do not print the fingerprint"},
    {"--report", NULL, "FILE", OPTION_REPORT, GROUP_RUN, false, "write the JSON report there"},
    {"--name", NULL, "NAME", OPTION_NAME, GROUP_RUN, false, "a name to find the run by"},
    {"--worktree", NULL, "BRANCH", OPTION_WORKTREE, GROUP_AGENT, false,
     "work in a checkout of BRANCH beside the project, made if need be"},
    {"--owner", NULL, "PID", OPTION_OWNER, GROUP_START, false, "stop when this process ends"},
    {"--workdir", NULL, "DIR", OPTION_WORKDIR, GROUP_EXEC, false,
     "start there (default: where the sandbox started)"},
    {"--env", NULL, "NAME[=VALUE]", OPTION_ENV, GROUP_EXEC, true, "pass a variable, or set one"},
    {"--timeout", NULL, "DURATION", OPTION_TIMEOUT, GROUP_EXEC, false,
     "end the command and all that it started after this long"},
    {"--report", NULL, "FILE", OPTION_REPORT, GROUP_EXEC, false,
     "write how it ended there, as JSON"},
    {"--quiet", "-q", NULL, OPTION_QUIET, GROUP_EXEC, true, "do not say why a command was ended"},
    {"--follow", "-f", NULL, OPTION_FOLLOW, GROUP_LOG, true, "go on until the run ends"},
    {"--key", NULL, "FILE", OPTION_KEY, GROUP_AUDIT, false,
     "trust this public key, and not this user's own"},
    {"--public-key", NULL, NULL, OPTION_PUBLIC_KEY, GROUP_AUDIT, true,
     "print this user's public key, for --key elsewhere"},
    {"--yes", NULL, NULL, OPTION_YES, GROUP_TRUST, true, "trust whatever is there, without asking"},
    {"--digest", NULL, "SHA256", OPTION_DIGEST, GROUP_TRUST, false,
     "trust it without asking, if it has this digest"},
    {"--withdraw", NULL, NULL, OPTION_WITHDRAW, GROUP_TRUST, true,
     "stop trusting the project, in all of its worktrees"},
    {"--list", NULL, NULL, OPTION_LIST, GROUP_TRUST, true, "list the projects that are trusted"},
    {"--older-than", NULL, "DURATION", OPTION_OLDER_THAN, GROUP_PRUNE, false,
     "those of runs that ended this long ago, as in 30d"},
    {"--all", NULL, NULL, OPTION_ALL, GROUP_OPERATOR, true, "every running sandbox of yours"},
    {"--read", NULL, "PATH", OPTION_READ, GROUP_ALLOW, false, "show this file or folder"},
    {"--list", NULL, NULL, OPTION_LIST, GROUP_APPROVE, true,
     "list the open questions, and what this project always allows"},
    {"--forget", NULL, NULL, OPTION_FORGET, GROUP_APPROVE, true,
     "forget what this project always allows"},
    {"--drill", NULL, NULL, OPTION_DRILL, GROUP_DRILL, true,
     "fire a harmless tripwire, and time the response"},
    {"--summary", NULL, NULL, OPTION_SUMMARY, GROUP_DIFF, true, "leave out the patch"},
    {"--list", NULL, NULL, OPTION_LIST, GROUP_DIFF, true, "list the runs that have changes"},
    {"--protected", NULL, NULL, OPTION_PROTECTED, GROUP_APPLY, true,
     "also land protected paths, such as CI workflows and editor settings"},
    {"--overwrite", NULL, NULL, OPTION_OVERWRITE, GROUP_APPLY, true,
     "in a conflict, let the staged side win, and keep the host's beside it"},
    {"--merge", NULL, NULL, OPTION_MERGE, GROUP_APPLY, true,
     "in a conflict, land both sides: with markers, or one beside the other"},
    {"--skip-conflicts", NULL, NULL, OPTION_SKIP_CONFLICTS, GROUP_UNDO, true,
     "leave the paths that have changed since, and undo the rest"},
    {"--format", NULL, "text|json", OPTION_FORMAT, GROUP_FORMAT, false, "how to print it"},
    {"--format", NULL, "FORMAT", OPTION_FORMAT, GROUP_CARD, false,
     "text, json, junit, markdown, html, or card for products.yaml"},
    {"--baseline", NULL, "REPORT", OPTION_BASELINE, GROUP_BASELINE, false,
     "fail if the sandbox is weaker or wider than it was in REPORT"},
    {"--products", NULL, "FILE", OPTION_PRODUCTS, GROUP_COMPARE, false,
     "a products.yaml to show in place of the published cards"},
    {"--help", "-h", NULL, OPTION_HELP, GROUP_EVERY, true, "print this"},
};

static void add_settings(const struct invocation *invocation, flag_list *list)
{
    struct pool *pool = invocation->pool;
    const struct profile *profile = profile_new(pool, invocation->modules);
    list_each(bound, profile->keys) {
        const struct key *key = bound->key;
        bool repeats = key->form == KEY_LIST || key->form == KEY_SWITCH;
        if (key->flag)
            list_add(pool, *list,
                     (struct flag){key->flag, key->letter, key->argument, OPTION_SETTING,
                                   GROUP_PROFILE, repeats, key->help});
    }
}

flag_list options_of(const struct invocation *invocation, const struct command *command)
{
    flag_list list = {0};
    array_each(flag, flags) {
        if (!(flag->group & (command->groups | GROUP_EVERY)))
            continue;
        list_add(invocation->pool, list, *flag);
        if (flag->id == OPTION_PROFILE)
            add_settings(invocation, &list);
    }
    return list;
}

/* Sets *ATTACHED to the value in "--name=value" or "-nvalue". */
static const struct flag *find_flag(const flag_list *list, const char *word, const char **attached)
{
    size_t length = word[1] == '-' ? strcspn(word, "=") : strlen("-n");
    *attached = word[length] ? word + length + (word[1] == '-') : NULL;
    list_each(flag, *list) {
        const char *spelling = word[1] == '-' ? flag->name : flag->letter;
        if (spelling && strlen(spelling) == length && starts_with(word, spelling))
            return flag;
    }
    return NULL;
}

static int fail_unknown(struct invocation *invocation, const struct command *command,
                        const flag_list *list, const char *word)
{
    strings names = {0};
    list_each(flag, *list)
        list_add(invocation->pool, names, flag->name);
    const char *name = pool_copy_n(invocation->pool, word, strcspn(word, "="));
    return fail_input(&invocation->error,
                      "%s has no option %.64s; the nearest is %s, and '%s%s --help' lists them",
                      command->name, name, text_nearest(name, names.items),
                      starts_with(command->name, "astbox") ? "" : "astbox ", command->name);
}

/* Returns how many words it used. */
static int parse_option(struct invocation *invocation, const struct command *command,
                        const flag_list *list, char **words)
{
    struct error *err = &invocation->error;
    const char *attached = NULL;
    const struct flag *flag = find_flag(list, words[0], &attached);
    if (!flag)
        return fail_unknown(invocation, command, list, words[0]);
    if (attached && !flag->argument)
        return fail_input(err, "%s takes no value", flag->name);
    const char *value = !flag->argument ? "" : attached ? attached : words[1];
    if (!value || (!attached && streq(value, "--")))
        return fail_input(err, "%s needs a value: %s", flag->name, flag->argument);

    const char *earlier = flag->id == OPTION_SETTING ? option_setting(invocation, flag->name)
                                                     : option_value(invocation, flag->id);
    if (earlier && !flag->repeats && !streq(earlier, value))
        return fail_input(err, "%s is given twice, as '%.64s' and as '%.64s'", flag->name, earlier,
                          value);
    list_add(invocation->pool, invocation->options[flag->id], (struct setting){value, flag->name});
    return flag->argument && !attached ? 2 : 1;
}

/* A compact fingerprint may start with a dash, as in -/-/3/-/-/-/-. */
static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !strchr("/ ,", word[1]);
}

int options_parse(struct invocation *invocation, const struct command *command, char **arguments)
{
    flag_list list = options_of(invocation, command);
    for (bool options_ended = false; *arguments;) {
        int used = 1;
        if (!options_ended && streq(*arguments, "--")) {
            options_ended = true;
        } else if (!options_ended && is_option(*arguments)) {
            used = parse_option(invocation, command, &list, arguments);
        } else {
            list_add(invocation->pool, invocation->operands, *arguments);
            bool is_its_run = (command->groups & GROUP_EXEC) && invocation->operands.count == 1;
            options_ended |=
                (command->runs_a_command && !is_its_run) || (command->groups & GROUP_WRAPPER);
        }
        if (used < 0)
            return -1;
        arguments += used;
    }
    if (!command->operands && invocation->operands.count > 0)
        return fail_input(&invocation->error, "%s takes only options, and '%.64s' is not one",
                          command->name, invocation->operands.items[0]);
    return 0;
}

void options_describe(const struct invocation *invocation, struct buf *out,
                      const struct command *command)
{
    flag_list list = options_of(invocation, command);
    list_each(flag, list) {
        SCOPED(buf_free) struct buf usage = {0};
        buf_format(&usage, "%s%s %s %s", flag->letter ? flag->letter : "  ",
                   flag->letter ? "," : " ", flag->name, flag->argument ? flag->argument : "");
        buf_format(out, "  %-26s %s\n", usage.data, flag->help);
    }
}

bool option_given(const struct invocation *invocation, enum option_id id)
{
    return invocation->options[id].count > 0;
}

const char *option_value(const struct invocation *invocation, enum option_id id)
{
    return option_given(invocation, id) ? invocation->options[id].items[0].value : NULL;
}

const char *option_setting(const struct invocation *invocation, const char *flag)
{
    list_each(given, invocation->options[OPTION_SETTING]) {
        if (streq(given->origin, flag))
            return given->value;
    }
    return NULL;
}
