#include "common/text.h"
#include "launcher/cli/cli.h"

static const struct flag flags[] = {
    {"--profile", "-p", "NAME|FILE", OPTION_PROFILE, GROUP_PROFILE, false,
     "start from this profile (default: 'default')"},
    {"--target", "-t", "FINGERPRINT", OPTION_TARGET, GROUP_PROFILE, false,
     "the levels to build and prove, or AISI's T0.H1.N2; other layers keep theirs"},
    {"--expect", NULL, "TARGET", OPTION_EXPECT, GROUP_EXPECT, false,
     "fail unless these levels are measured"},
    {"--exact", NULL, NULL, OPTION_EXACT, GROUP_PROFILE | GROUP_EXPECT, true,
     "a named layer must measure exactly its level"},
    {"--workspace", "-w", "DIR", OPTION_WORKSPACE, GROUP_PROFILE, false,
     "the writable folder (default: the current one)"},
    {"--wide-workspace", NULL, NULL, OPTION_WIDE_WORKSPACE, GROUP_PROFILE, true,
     "accept the home or / as the workspace, and its lower score"},
    {"--read", NULL, "PATH", OPTION_READ, GROUP_PROFILE, true, "show PATH, read-only"},
    {"--write", NULL, "PATH", OPTION_WRITE, GROUP_PROFILE, true, "show PATH, writable"},
    {"--hide", NULL, "PATH", OPTION_HIDE, GROUP_PROFILE, true, "mask PATH, which may be a pattern"},
    {"--env", NULL, "NAME[=VALUE]", OPTION_ENV, GROUP_PROFILE, true, "pass a variable, or set one"},
    {"--tool", NULL, "PROGRAM", OPTION_TOOL, GROUP_PROFILE, true,
     "let PROGRAM start, and none that is not listed (AISI's T1)"},
    {"--no-exits", NULL, NULL, OPTION_NO_EXITS, GROUP_PROFILE, true,
     "the target is met only if there is no way out"},
    {"--allow", NULL, "HOST[:PORT]", OPTION_ALLOW, GROUP_PROFILE, true,
     "let connections reach HOST, which may be *.NAME"},
    {"--resolve", NULL, "HOST=ADDRESS", OPTION_RESOLVE, GROUP_PROFILE, true,
     "where the host side connects for HOST"},
    {"--credential", NULL, "NAME", OPTION_CREDENTIAL, GROUP_PROFILE, true,
     "use a key through the proxy: anthropic, openai, gemini, github, huggingface"},
    {"--memory", NULL, "SIZE", OPTION_MEMORY, GROUP_PROFILE, false,
     "cap memory and swap, as in 512M or 2G"},
    {"--cpus", NULL, "N", OPTION_CPUS, GROUP_PROFILE, false, "cap CPU use, as in 2 or 0.5"},
    {"--pids", NULL, "N", OPTION_PIDS, GROUP_PROFILE, false, "cap processes and threads"},
    {"--disk", NULL, "SIZE", OPTION_DISK, GROUP_PROFILE, false,
     "cap the private home and temporary folders and, at L3:4, what is staged"},
    {"--timeout", NULL, "DURATION", OPTION_TIMEOUT, GROUP_PROFILE, false,
     "end the run after this long, as in 90 or 1h30m"},
    {"--timeout", NULL, "DURATION", OPTION_TIMEOUT, GROUP_WRAPPER, false,
     "give up on the wrapper after this long (default: 60s)"},
    {"--cgroup-parent", NULL, "GROUP", OPTION_CGROUP_PARENT, GROUP_PROFILE | GROUP_DOCTOR, false,
     "make the run's cgroup beneath GROUP"},
    {"--snapshot", NULL, "NAME", OPTION_SNAPSHOT, GROUP_PROFILE, false,
     "serve the downloads in this snapshot, with no network"},
    {"--rootfs", NULL, "DIR", OPTION_ROOTFS, GROUP_PROFILE, false,
     "run on this unpacked image, which is never changed"},
    {"--home", NULL, "NAME", OPTION_HOME, GROUP_PROFILE, false,
     "keep the private home between runs, under NAME"},
    {"--device", NULL, "PATH", OPTION_DEVICE, GROUP_PROFILE, true,
     "pass in a device, such as a GPU; others lower the score"},
    {"--publish", NULL, "[HOST_PORT:]PORT", OPTION_PUBLISH, GROUP_PROFILE, true,
     "let the host's loopback reach a server inside"},
    {"--clipboard", NULL, NULL, OPTION_CLIPBOARD, GROUP_PROFILE, true,
     "let the command set the terminal's clipboard, never read it"},
    {"--quiet", "-q", NULL, OPTION_QUIET, GROUP_RUN, true, "do not print the fingerprint"},
    {"--report", NULL, "FILE", OPTION_REPORT, GROUP_RUN, false, "write the JSON report there"},
    {"--name", NULL, "NAME", OPTION_NAME, GROUP_RUN, false, "a name to find the run by"},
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
    {"--older-than", NULL, "DURATION", OPTION_OLDER_THAN, GROUP_PRUNE, false,
     "those of runs that ended this long ago, as in 30d"},
    {"--all", NULL, NULL, OPTION_ALL, GROUP_OPERATOR, true, "every running sandbox of yours"},
    {"--drill", NULL, NULL, OPTION_DRILL, GROUP_DRILL, true,
     "trip a harmless wire, and time the response"},
    {"--summary", NULL, NULL, OPTION_SUMMARY, GROUP_DIFF, true, "leave out the patch"},
    {"--list", NULL, NULL, OPTION_LIST, GROUP_DIFF, true, "list the runs that have staged changes"},
    {"--protected", NULL, NULL, OPTION_PROTECTED, GROUP_APPLY, true,
     "also land protected paths, such as CI workflows and editor settings"},
    {"--overwrite", NULL, NULL, OPTION_OVERWRITE, GROUP_APPLY, true,
     "where the host changed a file too, replace it"},
    {"--format", NULL, "text|json", OPTION_FORMAT, GROUP_FORMAT, false, "how to print it"},
    {"--format", NULL, "FORMAT", OPTION_FORMAT, GROUP_CARD, false,
     "text, json, junit, markdown, html, or card for products.yaml"},
    {"--baseline", NULL, "REPORT", OPTION_BASELINE, GROUP_BASELINE, false,
     "fail if the sandbox is weaker or wider than it was in REPORT"},
    {"--products", NULL, "FILE", OPTION_PRODUCTS, GROUP_COMPARE, false,
     "a products.yaml to show in place of the published cards"},
    {"--help", "-h", NULL, OPTION_HELP, GROUP_EVERY, true, "print this"},
};

static bool takes(const struct command *command, const struct flag *flag)
{
    return flag->group & (command->groups | GROUP_EVERY);
}

/* Sets *ATTACHED to the value in "--name=value" or "-nvalue". */
static const struct flag *find_flag(const struct command *command, const char *word,
                                    const char **attached)
{
    size_t length = word[1] == '-' ? strcspn(word, "=") : strlen("-n");
    *attached = word[length] ? word + length + (word[1] == '-') : NULL;
    array_each(flag, flags) {
        const char *spelling = word[1] == '-' ? flag->name : flag->letter;
        if (takes(command, flag) && spelling && strlen(spelling) == length &&
            starts_with(word, spelling))
            return flag;
    }
    return NULL;
}

static int fail_unknown(struct invocation *invocation, const struct command *command,
                        const char *word)
{
    strings names = {0};
    array_each(flag, flags) {
        if (takes(command, flag))
            list_add(invocation->pool, names, flag->name);
    }
    const char *name = pool_copy_n(invocation->pool, word, strcspn(word, "="));
    return fail_input(&invocation->error,
                      "%s has no option %.64s; the nearest is %s, and '%s%s --help' lists them",
                      command->name, name, text_nearest(name, names.items),
                      starts_with(command->name, "astbox") ? "" : "astbox ", command->name);
}

/* Returns how many words it used. */
static int parse_option(struct invocation *invocation, const struct command *command, char **words)
{
    struct error *err = &invocation->error;
    const char *attached = NULL;
    const struct flag *flag = find_flag(command, words[0], &attached);
    if (!flag)
        return fail_unknown(invocation, command, words[0]);
    if (attached && !flag->argument)
        return fail_input(err, "%s takes no value", flag->name);
    const char *value = !flag->argument ? "" : attached ? attached : words[1];
    if (!value || (!attached && streq(value, "--")))
        return fail_input(err, "%s needs a value: %s", flag->name, flag->argument);

    const char *earlier = option_value(invocation, flag->id);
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
    for (bool options_ended = false; *arguments;) {
        int used = 1;
        if (!options_ended && streq(*arguments, "--")) {
            options_ended = true;
        } else if (!options_ended && is_option(*arguments)) {
            used = parse_option(invocation, command, arguments);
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

const struct flag *options_next(const struct command *command, const struct flag *previous)
{
    for (size_t i = previous ? (size_t)(previous - flags) + 1 : 0; i < COUNT(flags); i++) {
        if (takes(command, &flags[i]) && flags[i].help)
            return &flags[i];
    }
    return NULL;
}

void options_describe(struct buf *out, const struct command *command)
{
    for (const struct flag *flag = NULL; (flag = options_next(command, flag));) {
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
