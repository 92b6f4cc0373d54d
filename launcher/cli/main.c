/* astbox: builds a sandbox to a target, proves it, and only then runs the command.
 * docs/architecture.md names the processes, and gives the whole picture. */
#include <sys/auxv.h>

#include "common/checked.h"
#include "common/text.h"
#include "launcher/cli/messages.h"
#include "launcher/cli/reference.h"
#include "launcher/engine/modules.h"
#include "launcher/engine/run.h"
#include "launcher/modules/tty/tty.h"

// clang-format off
static const struct command *const commands[] = {
    &command_agent,
    &command_run,
    &command_start,
    &command_exec,
    &command_stop,
    &command_attach,
    &command_shell,
    &command_verify,
    &command_score,
    &command_plan,
    &command_why,
    &command_doctor,
    &command_profiles,
    &command_trust,
    &command_home,
    &command_explain,
    &command_compare,
    &command_log,
    &command_audit,
    &command_prune,
    &command_snapshot,
    &command_ps,
    &command_kill,
    &command_freeze,
    &command_resume,
    &command_revoke,
    &command_allow, &command_approve,
    &command_diff,
    &command_undo,
    &command_apply,
    &command_discard,
};
// clang-format on

static int print_overview(struct invocation *invocation)
{
    SCOPED(buf_free) struct buf text = {0};
    buf_add(&text, "Usage: astbox COMMAND [OPTIONS]\n\n"
                   "Builds a sandbox to a target, proves it, and only then runs your command.\n\n"
                   "Commands:\n");
    array_each(command, commands)
        buf_format(&text, "  %-10s %s\n", (*command)->name, (*command)->summary);
    buf_add(&text,
            "\nExamples:\n"
            "  astbox run --target L1:3/L3:3/L4:4/L5:4 -- sh -c 'make && git commit -am built'\n"
            "  astbox verify --profile online\n"
            "  astbox explain 4/4/4/0/2/-/2\n\n"
            "'astbox COMMAND --help' gives a command's options, and --version the version.\n");
    return output_text(invocation, &text);
}

static int print_help(struct invocation *invocation, const struct command *command)
{
    SCOPED(buf_free) struct buf text = {0};
    buf_format(&text, "Usage: astbox %s [OPTIONS]%s%s\n\n%c%s.\n\nOptions:\n", command->name,
               command->operands ? " " : "", command->operands ? command->operands : "",
               command->summary[0] - 'a' + 'A', command->summary + 1);
    options_describe(invocation, &text, command);
    buf_format(&text, "\n%s", command->details);
    return output_text(invocation, &text);
}

static int print_version(struct invocation *invocation)
{
    SCOPED(buf_free) struct buf text = {0};
    buf_add(&text, "astbox " ASTBOX_VERSION "\n");
    return output_text(invocation, &text);
}

static int find_command(struct invocation *invocation, const char *name,
                        const struct command **found)
{
    const char *names[COUNT(commands) + 1] = {NULL};
    for (size_t i = 0; i < COUNT(commands); i++) {
        names[i] = commands[i]->name;
        if (streq(name, names[i])) {
            *found = commands[i];
            return 0;
        }
    }
    return fail_input(
        &invocation->error,
        "there is no command '%.64s'; the nearest is '%s', and 'astbox --help' lists them", name,
        text_nearest(name, names));
}

static int dispatch(struct invocation *invocation, char **words, const struct command **command)
{
    if (!words[0])
        return fail_input(&invocation->error, "no command was given; 'astbox --help' lists them");
    if (streq(words[0], "--version"))
        return print_version(invocation);
    if (streq(words[0], REFERENCE_FLAG))
        return reference_print(invocation, commands, COUNT(commands));
    bool wants_help = streq(words[0], "--help") || streq(words[0], "-h") || streq(words[0], "help");
    if (wants_help && !words[1])
        return print_overview(invocation);
    if (find_command(invocation, words[wants_help], command) < 0 ||
        options_parse(invocation, *command, words + wants_help + 1) < 0 ||
        output_check_format(invocation, *command) < 0)
        return -1;
    if (wants_help || option_given(invocation, OPTION_HELP))
        return print_help(invocation, *command);
    if (getauxval(AT_SECURE))
        return fail(&invocation->error, "astbox must not be setuid or carry file capabilities");
    host_inspect(invocation->pool, &invocation->host);
    return checked_result(&invocation->error) < 0 ? -1 : (*command)->perform(invocation);
}

int main(int argc, char **argv)
{
    streams_fill_gaps();
    static struct pool pool; /* never freed: after a fork, that would fault on every page of it */
    struct invocation invocation = {.pool = &pool, .modules = modules};
    const struct command *command = NULL;
    int status = dispatch(&invocation, argv + (argc > 0), &command);
    if (status < 0)
        say("%s", invocation.error.text);
    messages_finish();
    if (invocation.detachable_run)
        run_deliver_ending(invocation.detachable_run, status < 0 ? EXIT_REFUSED : status);
    if (status >= 0)
        return status;
    if (command && command->runs_a_command)
        return EXIT_REFUSED;
    return invocation.error.kind == ERROR_INPUT ? EXIT_BAD_INPUT : EXIT_NO;
}
