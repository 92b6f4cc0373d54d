/* astbox home: the homes that are kept between runs. */
#include "common/clock.h"
#include "launcher/cli/cli.h"
#include "launcher/modules/home/store.h"
#include "launcher/report/print.h"

static json_t *describe(const struct kept_home *home)
{
    return json_pack("{so so so so sb}", "name", json_text(home->name), "path",
                     json_text(home->files), "workspace", json_text(home->workspace), "used",
                     json_time(home->used * NS_PER_SECOND, 0), "in_use", home->in_use);
}

static void render_homes(struct buf *out, const json_t *homes)
{
    int width = (int)strlen("NAME");
    const json_t *home = NULL;
    json_each(home, homes) {
        int length = (int)strlen(json_text_at(home, "name"));
        width = length > width ? length : width;
    }
    if (json_array_size(homes) == 0)
        print_line(out, "No home is kept; 'astbox agent' and 'astbox run --home NAME' make them.");
    else
        print_line(out, "%-*s  %-20s  %s", width, "NAME", "LAST USED", "LAST WORKSPACE");
    json_each(home, homes) {
        bool in_use = json_is_true(json_object_get(home, "in_use"));
        print_line(out, "%-*s  %-20s  %s", width, json_text_at(home, "name"),
                   in_use ? "now" : json_text_at(home, "used"), json_text_at(home, "workspace"));
    }
}

static int perform_home(struct invocation *invocation)
{
    const strings *words = &invocation->operands;
    const char *state = invocation->host.state;
    if (!state)
        return fail(&invocation->error, "there is no state folder; set HOME or XDG_STATE_HOME");
    if (words->count > 1 && streq(words->items[0], "rm")) {
        for (size_t i = 1; i < words->count; i++) {
            if (homes_remove(state, words->items[i], &invocation->error) < 0)
                return -1;
        }
        return EXIT_YES;
    }
    if (words->count > 1 || (words->count == 1 && !streq(words->items[0], "list")))
        return fail_input(&invocation->error, "home takes 'list', or 'rm' and one or more names");
    json_t *list = json_array();
    kept_homes homes = homes_list(invocation->pool, state);
    list_each(home, homes)
        json_add(list, describe(home));
    return output_report(invocation, list, render_homes);
}

const struct command command_home = {
    .name = "home",
    .perform = perform_home,
    .groups = GROUP_FORMAT,
    .operands = "list | rm NAME...",
    .summary = "list or remove the homes that are kept between runs",
    .details = "Examples:\n"
               "  astbox run --home agent -- my-agent\n"
               "  astbox home list\n"
               "  astbox home rm agent\n",
};
