/* Puts a question to a program that prints the answer: the user's hook, or else notify-send, which
 * prints the button that was pressed. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/text.h"
#include "launcher/modules/ask/state.h"

enum {
    MAX_AT_ONCE = 4,
    EXIT_MS = 100,
};

void answerers_prepare(struct ask *ask)
{
    struct context *context = ask->context;
    const struct hook_command *command = &ask->hook_command;
    if (command->words.count == 0 && getenv("DBUS_SESSION_BUS_ADDRESS")) {
        const char *program = host_find_program(context->pool, context->host, "/", "notify-send");
        ask->notifier.dir = "/";
        if (program)
            list_add(context->pool, ask->notifier.words, program);
        if (program && hook_check(context, &ask->notifier, &(struct error){0}) == 0)
            command = &ask->notifier;
    }
    if (command->words.count > 0)
        ask->hook = hook_prepare(context->pool, command, &context->view);
}

static bool is_notifier(const struct ask *ask)
{
    return ask->hook.words == &ask->notifier.words;
}

/* A notification's body is markup, and notify-send reads backslash escapes in it. */
static const char *as_markup(struct pool *pool, const char *text)
{
    SCOPED(buf_free) struct buf plain = {0};
    SCOPED(buf_free) struct buf markup = {0};
    text_escape(&plain, text);
    for (const char *next = buf_text(&plain); *next; next++) {
        const char *escaped = *next == '&'    ? "&amp;"
                              : *next == '<'  ? "&lt;"
                              : *next == '>'  ? "&gt;"
                              : *next == '\\' ? "\\\\"
                                              : NULL;
        buf_add_n(&markup, escaped ? escaped : next, escaped ? strlen(escaped) : 1);
    }
    return pool_copy(pool, buf_text(&markup));
}

/* It has no room for a file's text, so one about a write has no button to approve it unread. */
static strings describe_notification(struct pool *pool, const struct asked *asked)
{
    static const char *const buttons[] = {"--action=once=Once", "--action=run=This run",
                                          "--action=always=Always"};
    const struct ask *ask = asked->ask;
    bool is_host = asked->question.kind == QUESTION_HOST;
    strings words = {0};
    list_add(pool, words, ask->notifier.words.items[0]);
    list_add(pool, words, "--app-name=astbox");
    list_add(pool, words, pool_format(pool, "--expire-time=%ju", (uintmax_t)ask->timeout_ms));
    list_add(pool, words, "--wait");
    for (size_t i = 0; is_host && i < COUNT(buttons); i++)
        list_add(pool, words, buttons[i]);
    list_add(pool, words, is_host ? "Allow a connection?" : "Review a held file");
    list_add(pool, words,
             as_markup(pool,
                       pool_format(pool,
                                   "The sandbox in %s %s %s. You can answer with "
                                   "'astbox approve'.",
                                   ask->context->view.workspace,
                                   is_host ? "wants to reach" : "wrote", asked->question.subject)));
    return words;
}

static void describe_for_hook(struct pool *pool, const struct asked *asked, struct buf *input)
{
    const struct context *context = asked->ask->context;
    const struct question *question = &asked->question;
    SCOPED_JSON message = json_pack(
        "{si so so so so so so so}", "schema", 1, "run", json_text(context->label.id), "workspace",
        json_text(context->view.workspace), "question", json_text(asked->number), "kind",
        json_text(question_kind_names[question->kind]), "subject", json_text(question->subject),
        "reason", json_text(question->reason), "text",
        json_text(question_read_text(pool, context->run_dir.path, asked->number)));
    json_render(input, message);
}

/* One that ends with no answer leaves the question to `astbox approve`. */
static void read_answer(void *data, uint32_t events)
{
    struct asked *asked = data;
    struct ask *ask = asked->ask;
    struct answerer *answerer = &asked->answerer;
    char *line = answerer->line;
    size_t used = strlen(line);
    (void)events;
    ssize_t got = read(answerer->output, line + used, sizeof answerer->line - 1 - used);
    if (got > 0 && !strchr(line, '\n'))
        return;
    loop_close_fd(ask->context->loop, &answerer->watch, &answerer->output);
    line[strcspn(line, "\r\n")] = '\0';
    enum ask_answer answer = answer_parse(line);
    const char *by = is_notifier(ask) ? "notification" : "hook";
    struct error err;
    if (answer == ASK_PENDING && *line)
        context_warn(ask->context, "the %s printed '%s', and not once, run, always or no", by,
                     line);
    if (answer != ASK_PENDING && question_answer(asked, answer, by, &err) < 0)
        context_warn(ask->context, "%s", err.text);
    answerers_start(ask);
}

static int start_one(struct asked *asked, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf input = {0};
    struct ask *ask = asked->ask;
    struct answerer *answerer = &asked->answerer;
    struct hook hook = ask->hook;
    strings words = {0};
    if (is_notifier(ask)) {
        words = describe_notification(&pool, asked);
        hook.words = &words;
    } else {
        describe_for_hook(&pool, asked, &input);
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot open a pipe for the hook");
    SCOPED_FD ours = ends[0];
    SCOPED_FD theirs = ends[1];
    if (hook_start(&hook, &input, theirs, -1, &answerer->process, err) < 0)
        return -1;
    answerer->output = fd_take(&ours);
    answerer->watch = (struct watch){read_answer, .data = asked};
    loop_watch(ask->context->loop, &answerer->watch, answerer->output, EPOLLIN);
    return 0;
}

void answerers_start(struct ask *ask)
{
    size_t running = 0;
    for (size_t i = 0; ask->hook.words && i < ask->questions.count && running < MAX_AT_ONCE; i++) {
        struct asked *asked = ask->questions.items[i];
        struct error err;
        if (asked->state != ASKED_WAITING)
            continue;
        if (!asked->answerer.was_started && start_one(asked, &err) < 0)
            context_warn(ask->context, "%s", err.text);
        asked->answerer.was_started = true;
        running += asked->answerer.output >= 0;
    }
}

/* On SIGINT, notify-send takes its notification down. */
void answerer_stop(struct asked *asked)
{
    struct answerer *answerer = &asked->answerer;
    if (!helper_is_started(&answerer->process))
        return;
    if (answerer->output >= 0)
        helper_signal(&answerer->process, SIGINT);
    loop_close_fd(asked->ask->context->loop, &answerer->watch, &answerer->output);
    (void)helper_ends_within(&answerer->process, EXIT_MS);
    (void)helper_kill(&answerer->process);
}

/* A notification does not show the text, so one that is up can stay. */
void answerer_renew(struct asked *asked)
{
    if (asked->state == ASKED_WAITING && is_notifier(asked->ask))
        return;
    answerer_stop(asked);
    asked->answerer = (struct answerer){.process = HELPER_UNSET, .output = -1};
}
