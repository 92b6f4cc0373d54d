#include "launcher/core/hooks.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"

int hook_read(const struct key_input *input, const struct node *node, struct hook_command *command)
{
    *command = (struct hook_command){.dir = input->dir ? input->dir : input->host->current_dir};
    strings *words = &command->words;
    node_list items = node_items(node);
    list_each(item, items) {
        if (node_expect_text(item, input->err) < 0)
            return -1;
        list_add(input->pool, *words, item->text);
    }
    if (words->count == 0)
        return 0;
    const char *program =
        host_find_program(input->pool, input->host, command->dir, words->items[0]);
    if (!program)
        return fail_input(input->err,
                          "%s: there is no program '%.80s' in PATH; a hook is a list of words, as "
                          "in [./page.sh, oncall], and no shell reads it",
                          node->origin, words->items[0]);
    words->items[0] = program;
    return 0;
}

/* Whether a sandbox could have written PATH, which need not exist yet. A workspace that is
 * read-only today may have been written yesterday. */
static bool is_untrusted(const struct view *view, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct resolved place;
    if (resolve_path(&pool, path, &place) < 0)
        place.path = path;
    return path_within(place.path, view->workspace) || view_is_writable(view, place.path) ||
           view_untrusted_link(view, &place);
}

/* The first untrusted path within TEXT, as in "-I/path", "--require /path" or a line of shell; or
 * NULL.
 */
static const char *find_untrusted(struct pool *pool, const struct view *view, const char *text)
{
    strings pieces = text_split(pool, text, " \t\n=:,;'\"`()<>|&@");
    list_each(piece, pieces) {
        const char *path = strchr(*piece, '/');
        if (path && (path == *piece || **piece == '-') && is_untrusted(view, path))
            return path;
    }
    return NULL;
}

/* Interpreters look for code in the current directory. */
static const char *start_dir(const struct hook_command *command, const struct view *view)
{
    return is_untrusted(view, command->dir) ? "/" : command->dir;
}

/* The words of a script's first line. */
static strings interpreter_of(struct pool *pool, const char *program)
{
    char line[256] = "";
    SCOPED_FD file = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (checked_note(file < 0 ? -1 : (int)read(file, line, sizeof line - 1), program) < 0 ||
        !starts_with(line, "#!"))
        return (strings){0};
    line[strcspn(line, "\n")] = '\0';
    return text_split(pool, line + strlen("#!"), " \t");
}

static int fail_untrusted(const char *path, struct error *err)
{
    return fail_input(err,
                      "the hook uses %s, which a sandbox could have written; keep it outside the "
                      "workspace and every writable grant",
                      path);
}

/* Any word may name a script or its settings, also in the form --option=PATH. */
static int check_words(struct pool *pool, const strings *words, const struct hook_command *command,
                       const struct view *view, struct error *err)
{
    list_each(word, *words) {
        const char *value = **word == '-' && strchr(*word, '=') ? strchr(*word, '=') + 1 : *word;
        const char *meant = path_join(pool, command->dir, value);
        const char *found = path_join(pool, start_dir(command, view), value);
        if (*value && checked_access(meant, F_OK) == 0 && is_untrusted(view, meant))
            return fail_untrusted(meant, err);
        if (*value && is_untrusted(view, found))
            return fail_untrusted(found, err);
        if ((found = find_untrusted(pool, view, *word)))
            return fail_untrusted(found, err);
    }
    return 0;
}

int hook_check(const struct context *context, const struct hook_command *command, struct error *err)
{
    struct pool *pool = context->pool;
    const struct view *view = &context->view;
    const char *program = command->words.items[0];
    if (!spec_confines_files(&context->spec))
        return fail_input(err, "a sandbox that may write anywhere could have written the hook; "
                               "name L3:3");
    strings interpreter = interpreter_of(pool, program);
    if (check_words(pool, &command->words, command, view, err) < 0 ||
        check_words(pool, &interpreter, command, view, err) < 0)
        return -1;
    struct stat status;
    if (checked_stat(program, &status) < 0 || checked_access(program, X_OK) < 0)
        return fail_input_errno(err, "the hook %s cannot be run", program);
    return S_ISREG(status.st_mode) ? 0 : fail_input(err, "the hook %s is not a file", program);
}

/* Takes out of a value such as PATH's each part that names what the sandbox can write. Returns NULL
 * if that leaves nothing. */
static const char *without_untrusted(struct pool *pool, const struct view *view, const char *entry)
{
    int name_length = (int)strcspn(entry, "=");
    strings parts = text_split(pool, entry + name_length + (entry[name_length] != '\0'), ":");
    SCOPED(buf_free) struct buf kept = {0};
    bool is_changed = false;
    list_each(part, parts) {
        if ((**part == '/' && is_untrusted(view, *part)) || find_untrusted(pool, view, *part))
            is_changed = true;
        else
            buf_format(&kept, "%s%s", kept.length ? ":" : "", *part);
    }
    if (!is_changed)
        return entry;
    return kept.length ? pool_format(pool, "%.*s=%s", name_length, entry, kept.data) : NULL;
}

/* An entry that stays as it is must not be copied. A helper wipes the secrets in `environ` as it
 * starts, and would keep any copy of them. */
struct hook hook_prepare(struct pool *pool, const struct hook_command *command,
                         const struct view *view)
{
    struct hook hook = {&command->words, start_dir(command, view), {0}};
    list_add(pool, hook.environment, pool_format(pool, "PWD=%s", hook.dir));
    for (char **entry = environ; *entry; entry++) {
        SCOPED(pool_free) struct pool scratch = {0};
        const char *kept = without_untrusted(&scratch, view, *entry);
        if (kept && !starts_with(kept, "PWD=") && !starts_with(kept, CANARY_PLAIN_VARIABLE))
            list_add(pool, hook.environment, kept == *entry ? kept : pool_copy(pool, kept));
    }
    return hook;
}

/* The input is a file and not a pipe, so a hook that never reads holds nothing up. */
int hook_start(const struct hook *hook, const struct buf *input, int output, int errors,
               struct helper *process, struct error *err)
{
    const char *program = hook->words->items[0];
    SCOPED_FD stored = memfd_create("event", MFD_CLOEXEC);
    if (stored < 0 || fd_write_all(stored, input->data, input->length) < 0 ||
        lseek(stored, 0, SEEK_SET) < 0)
        return fail_errno(err, "cannot give the hook %s its input", program);

    struct program_request request = {
        .words = hook->words->items,
        .environment = hook->environment.items,
        .dir = hook->dir,
        .streams = {stored, output, errors},
        .is_detached = true,
    };
    if (helper_run_program(&request, process) < 0)
        return fail_errno(err, "cannot run the hook %s", program);
    return 0;
}
