#include <stdio.h>
#include <stdlib.h>

#include "common/channel.h"
#include "common/checked.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/core/report.h"
#include "launcher/modules/tools/tools.h"
#include "programs/tools/protocol.h"

enum {
    READER_TIMEOUT_MS = 60000
};

struct tools {
    setting_list asked;
    const char *unlisted; /* a harmless program, for the probe to try */
};

static int parse_tools(void *self, const struct key_input *input)
{
    struct tools *tools = self;
    node_list items = node_items(input->node);
    if (items.count == 0)
        return fail_input(input->err, "%s: 'tools' is empty; leave it out to allow any program",
                          input->node->origin);
    list_each(item, items) {
        if (node_expect_text(item, input->err) < 0)
            return -1;
        const char *tool =
            strchr(item->text, '/') ? key_project_path(input, item->text) : item->text;
        list_add(input->pool, tools->asked, (struct setting){tool, item->origin});
    }
    return 0;
}

static const struct key keys[] = {
    {"tools", .form = KEY_TREE, .parse = parse_tools},
    {NULL, "--tool", .argument = "PROGRAM",
     "let PROGRAM start, and none that is not listed (AISI's T1)", KEY_LIST,
     .offset = offsetof(struct tools, asked)},
    {0},
};

static int require(void *self, struct context *context, struct error *err)
{
    const struct tools *tools = self;
    const struct host *host = context->host;
    if (tools->asked.count == 0 && context->profile->aisi.fixed_tools)
        return fail_input(err, "T1 is a fixed set of tools, and none is listed; name each program "
                               "with --tool, or under 'tools' in a profile");
    if (tools->asked.count == 0)
        return 0;
    if (host->landlock_abi == 0)
        return fail(err, "T1 cannot be built here: a list of tools needs Landlock, which this "
                         "kernel lacks or has turned off");
    if (host->why_no_namespaces)
        return fail(err,
                    "T1 cannot be built here: it takes mounts to keep the dynamic loader from "
                    "running any program, but %s",
                    host->why_no_namespaces);
    return plan_raise(context, LAYER_FILESYSTEM, 3, "tools are listed", err);
}

static bool select_mechanisms(void *self, struct context *context)
{
    /* Landlock is among them as, at ABI 1, it is not built unless it is needed. */
    static const enum mechanism_id needed[] = {
        MECHANISM_TOOL_LIST,       MECHANISM_DISARMED_LOADER,  MECHANISM_NO_WRITTEN_CODE,
        MECHANISM_NO_MEMORY_FILES, MECHANISM_NO_MEMORY_WRITES, MECHANISM_LANDLOCK,
    };
    const struct tools *tools = self;
    if (tools->asked.count == 0)
        return false;
    array_each(mechanism, needed)
        plan_enable(context, *mechanism);
    return true;
}

static bool is_program(const struct stat *status)
{
    return S_ISREG(status->st_mode) && (status->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

static int find_in_path(struct context *context, const struct setting *tool, struct resolved *out,
                        struct error *err)
{
    const char *search_path = getenv("PATH");
    strings dirs = text_split(&context->scratch, search_path ? search_path : "", ":");
    list_each(dir, dirs) {
        const char *path = path_join(context->pool, *dir, tool->value);
        if (path[0] != '/' || !resolve_existing(context->pool, path, out) ||
            !is_program(&out->status))
            continue;
        if (path_within(out->path, context->view.workspace) ||
            view_is_writable(&context->view, out->path))
            return fail_input(err,
                              "%s: PATH finds %s, which a sandbox could have put there; name the "
                              "program by its path",
                              tool->origin, path);
        return 0;
    }
    return fail_input(err, "%s: there is no program named '%s' on PATH", tool->origin, tool->value);
}

static int find(struct context *context, const struct setting *tool, struct resolved *out,
                struct error *err)
{
    const char *path = NULL;
    if (!strchr(tool->value, '/'))
        return find_in_path(context, tool, out, err);
    if (host_expand(context->pool, context->host, context->view.workspace, tool->value, &path,
                    err) < 0)
        return fail_within(err, "%s", tool->origin);
    if (!resolve_existing(context->pool, path, out))
        return fail_input(err, "%s: %s does not exist", tool->origin, path);
    if (!S_ISDIR(out->status.st_mode) && !is_program(&out->status))
        return fail_input(err, "%s: %s is not executable", tool->origin, path);
    return 0;
}

/* Landlock knows a file by its inode, so one that could be rewritten would be any program. */
static int keep_unchanged(struct context *context, const struct setting *tool,
                          const struct resolved *place, struct error *err)
{
    const struct view *view = &context->view;
    list_each(bind, view->binds) {
        if (bind->writable && path_within(bind->path, place->path))
            return fail_input(err, "%s: %s cannot be a tool while %s is writable", tool->origin,
                              place->path, bind->path);
    }
    bool is_dir = S_ISDIR(place->status.st_mode);
    if (is_dir && (path_within(view->home, place->path) || path_within("/tmp", place->path)))
        return fail_input(err, "%s: %s holds the sandbox's own writable folders", tool->origin,
                          place->path);
    if (!view_is_writable(view, place->path))
        return 0;
    if (!is_dir && place->status.st_nlink > 1)
        return fail_input(err,
                          "%s: %s has another hard link, through which it could be rewritten; list "
                          "a copy",
                          tool->origin, place->path);
    return view_guard_trusted(context, place->path, "a listed tool", err);
}

static int add_tool(struct context *context, const struct setting *tool, struct error *err)
{
    const struct view *view = &context->view;
    struct resolved place;
    if (find(context, tool, &place, err) < 0)
        return -1;
    const struct link *link = view_untrusted_link(view, &place);
    if (link)
        return fail_input(err,
                          "%s: %s is a link that a sandbox could have made; if you do mean %s, "
                          "list that",
                          tool->origin, link->path, place.path);
    if (!view_bind_at(view, place.path) || path_within_any(place.path, &view->hidden))
        return fail_input(err, "%s: the sandbox does not show %s; use --read %s", tool->origin,
                          place.path, place.path);
    strings_add_once(context->pool, &context->spec.tools.listed, place.path);
    return keep_unchanged(context, tool, &place, err);
}

/* A file that cannot be read has an empty head. */
static int read_head(const struct helper *reader, const char *path, struct program_head *head,
                     struct error *err)
{
    *head = (struct program_head){0};
    SCOPED_FD fd = checked_note(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), path);
    if (fd < 0)
        return 0;
    if (channel_send_fds(reader->channel, "", 1, &fd, 1) < 0 ||
        !fd_wait(reader->channel, POLLIN, READER_TIMEOUT_MS) ||
        channel_receive(reader->channel, head, sizeof *head) < 0)
        return fail_errno(err, "T1: %s did not read %s", reader->name, path);
    head->loader[sizeof head->loader - 1] = head->interpreter[sizeof head->interpreter - 1] = '\0';
    errno = head->read_error;
    (void)checked_note(head->read_error ? -1 : 0, path);
    return 0;
}

static bool resolve_named(struct context *context, const char *path, struct resolved *out)
{
    return path[0] == '/' && resolve_existing(context->pool, pool_copy(context->pool, path), out);
}

static void add_loader(struct context *context, const struct program_head *head)
{
    struct resolved loader;
    if (resolve_named(context, head->loader, &loader) && view_bind_at(&context->view, loader.path))
        strings_add_once(context->pool, &context->spec.tools.loaders, loader.path);
}

/* The unlisted program's loader is the system's own, which the programs in a listed directory need.
 */
static int add_loaders(const struct tools *tools, struct context *context,
                       const struct helper *reader, struct error *err)
{
    const strings *listed = &context->spec.tools.listed;
    struct program_head head;
    if (read_head(reader, tools->unlisted, &head, err) < 0)
        return -1;
    add_loader(context, &head);
    list_each(tool, *listed) {
        struct resolved interpreter;
        if (read_head(reader, *tool, &head, err) < 0)
            return -1;
        add_loader(context, &head);
        if (resolve_named(context, head.interpreter, &interpreter) &&
            !path_within_any(interpreter.path, listed))
            return fail_input(err,
                              "the tool %s is a script for %s; list that too, which lets it run "
                              "any other script",
                              *tool, head.interpreter);
    }
    return 0;
}

/* Each of these does nothing when it is given no arguments. */
static int choose_unlisted(struct tools *tools, struct context *context, struct error *err)
{
    static const char *const harmless[] = {"/bin/true", "/bin/false",   "/bin/pwd",    "/bin/uname",
                                           "/bin/echo", "/usr/bin/tty", "/usr/bin/env"};
    array_each(path, harmless) {
        struct resolved program;
        if (resolve_existing(context->pool, *path, &program) &&
            !path_within_any(program.path, &context->spec.tools.listed)) {
            tools->unlisted = *path;
            return 0;
        }
    }
    return fail_input(err,
                      "T1 cannot be proven, as the tools take in every program that the probe "
                      "could try, such as %s; list fewer",
                      harmless[0]);
}

static int plan(void *self, struct context *context, struct error *err)
{
    struct tools *tools = self;
    const struct helper_request request = {"astbox-tools", CONFINE_DESCRIPTORS,
                                           .main = tools_reader_main};
    list_each(tool, tools->asked) {
        if (add_tool(context, tool, err) < 0)
            return -1;
    }
    struct helper reader = HELPER_UNSET;
    if (choose_unlisted(tools, context, err) < 0 || helper_start(&request, &reader, err) < 0)
        return -1;
    int result = add_loaders(tools, context, &reader, err);
    (void)helper_kill(&reader);
    return result;
}

static int attach(void *self, struct context *context, struct error *err)
{
    const struct tools *tools = self;
    const strings *loaders = &context->spec.tools.loaders;
    struct canary_tools *told = &context->witness.canaries.tools;
    const char *loader = loaders->count > 0 ? loaders->items[0] : "";
    (void)snprintf(told->unlisted, sizeof told->unlisted, "%s", tools->unlisted);
    if (snprintf(told->loader, sizeof told->loader, "%s", loader) >= (int)sizeof told->loader)
        return fail(err, "T1: the dynamic loader has too long a path: %s", loader);
    return 0;
}

static void report(const void *self, const struct context *context, const struct report *report)
{
    const struct tools *tools = self;
    json_t *names = json_array();
    list_each(tool, tools->asked) {
        bool is_path = strchr(tool->value, '/') && context->phase >= PHASE_PLANNED;
        json_add(names,
                 json_text(is_path ? report_portable_path(context, tool->value) : tool->value));
    }
    json_put(report->configuration, "tools", names);
}

const struct module tools_module = {
    .name = "tools",
    .size = sizeof(struct tools),
    .keys = keys,
    .require = require,
    .select = select_mechanisms,
    .plan = plan,
    .attach = attach,
    .report = report,
};
