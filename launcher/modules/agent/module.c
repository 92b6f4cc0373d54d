#include <unistd.h>

#include "common/text.h"
#include "launcher/modules/agent/parts.h"
#include "launcher/modules/home/home.h"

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

const char *agent_project(struct pool *pool, const char *workspace)
{
    const char *suffix = strstr(workspace, AGENT_WORKTREES_SUFFIX "/");
    return suffix && suffix[-1] != '/' ? pool_copy_n(pool, workspace, (size_t)(suffix - workspace))
                                       : workspace;
}

static int expose(void *data, struct context *context, struct error *err)
{
    struct agent *self = data;
    struct agent_request *request = &self->request;
    request->workspace = context->view.workspace;
    request->project = agent_project(context->pool, request->workspace);
    request->home = home_choose(context, self->name, request->project);
    if (check_installed(self, context, err) < 0)
        return -1;
    if (!context->spec.has_fresh_root && self->read.count + self->settings.count > 0)
        return fail(err, "%s can be given your own files only at L3:3, with user namespaces",
                    self->name);
    return agent_find_files(self, context, err);
}

static int prepare(void *self, struct context *context, struct error *err)
{
    return agent_update_home(self, context, err);
}

static int plan(void *self, struct context *context, struct error *err)
{
    return agent_add_copies(self, context, err);
}

static void start(void *data, struct context *context)
{
    ((struct agent *)data)->is_interactive = context->fds.streams[STDIN_FILENO] == STREAM_TERMINAL;
}

/* The agent's own advice would start it outside the sandbox, and without its session. */
static void finish(void *data, struct context *context)
{
    const struct agent *self = data;
    const struct agent_request *request = &self->request;
    if (!self->is_interactive || !self->resume.value || context->is_quiet)
        return;
    SCOPED(buf_free) struct buf where = {0};
    if (!streq(request->workspace, request->project)) {
        buf_add(&where, "-w ");
        text_quote(&where, request->workspace);
        buf_add(&where, " ");
    }
    context_say(context, "to resume in the sandbox: astbox agent %s%s %s", buf_text(&where),
                self->name, self->resume.value);
}

const struct module agent_module = {
    .name = "agent",
    .size = sizeof(struct agent),
    .keys = agent_keys,
    .select = select_module,
    .expose = expose,
    .plan = plan,
    .prepare = prepare,
    .start = start,
    .finish = finish,
};
