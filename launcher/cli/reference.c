#include "launcher/cli/reference.h"

#include "common/policies.h"
#include "launcher/cli/card.h"
#include "launcher/core/module.h"

enum {
    REFERENCE_SCHEMA = 1
};

/* The values that FLAG is known to take, where the program has a list of them. */
static json_t *describe_choices(const struct command *command, const struct flag *flag)
{
    json_t *choices = json_array();
    if (flag->id == OPTION_FORMAT) {
        enum format last = command->groups & GROUP_CARD ? FORMAT_CARD : FORMAT_JSON;
        for (enum format format = FORMAT_TEXT; format <= last; format++)
            json_add(choices, json_text(format_names[format]));
    }
    if (streq(flag->name, "--credential")) {
        for (const struct embedded_file *preset = credential_presets; preset->name; preset++)
            json_add(choices, json_text(preset->name));
    }
    return choices;
}

static json_t *describe_flag(const struct command *command, const struct flag *flag)
{
    json_t *entry = json_object();
    json_put(entry, "name", json_text(flag->name));
    json_put(entry, "letter", json_text(flag->letter));
    json_put(entry, "argument", json_text(flag->argument));
    json_put(entry, "choices", describe_choices(command, flag));
    json_put(entry, "repeats", json_boolean(flag->argument && flag->repeats));
    json_put(entry, "help", json_text(flag->help));
    return entry;
}

static json_t *describe_command(const struct invocation *invocation, const struct command *command)
{
    json_t *options = json_array();
    flag_list flags = options_of(invocation, command);
    list_each(flag, flags)
        json_add(options, describe_flag(command, flag));

    json_t *entry = json_object();
    json_put(entry, "name", json_text(command->name));
    json_put(entry, "operands", json_text(command->operands ? command->operands : ""));
    json_put(entry, "summary", json_text(command->summary));
    json_put(entry, "details", json_text(command->details));
    json_put(entry, "options", options);
    return entry;
}

static json_t *describe_profile_keys(const struct invocation *invocation)
{
    json_t *names = json_array();
    const struct profile *profile = profile_new(invocation->pool, invocation->modules);
    list_each(bound, profile->keys) {
        if (bound->key->name)
            json_add(names, json_text(bound->key->name));
    }
    return names;
}

int reference_print(struct invocation *invocation, const struct command *const *commands,
                    size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_add(list, describe_command(invocation, commands[i]));

    SCOPED_JSON reference = json_object();
    json_put(reference, "schema", json_integer(REFERENCE_SCHEMA));
    json_put(reference, "version", json_text(ASTBOX_VERSION));
    json_put(reference, "commands", list);
    if (invocation->modules)
        json_put(reference, "profile_keys", describe_profile_keys(invocation));
    SCOPED(buf_free) struct buf text = {0};
    json_render(&text, reference);
    return output_text(invocation, &text);
}
