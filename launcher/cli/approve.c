/* astbox approve: answers the questions of runs that were started with --ask. */
#include <termios.h>
#include <unistd.h>

#include "common/text.h"
#include "launcher/cli/cli.h"
#include "launcher/cli/operator.h"
#include "launcher/modules/ask/stored.h"
#include "launcher/report/print.h"

enum {
    REFRESH_MS = 200,
    PAUSE_MS = 2000, /* so that an answer to a question that has gone does not meet the next */
};

struct open_question {
    const struct found_run *run;
    struct listed_question listed;
};
typedef LIST(struct open_question) open_questions;

/* ID may be NULL, for every run. Those that something waits for come first. */
static open_questions gather(struct pool *pool, const char *state, const char *id)
{
    found_runs runs = lookup_all(pool, state, COLLECTION_LIVE);
    open_questions waiting = {0};
    open_questions expired = {0};
    list_each(run, runs) {
        if (!run->is_live || (id && !streq(id, run->label.id)))
            continue;
        listed_questions listed = questions_read(pool, run->dir);
        list_each(question, listed) {
            open_questions *list = question->is_waiting ? &waiting : &expired;
            list_add(pool, *list, {run, *question});
        }
    }
    list_each(question, expired)
        list_add(pool, waiting, *question);
    return waiting;
}

static json_t *describe(struct pool *pool, const struct open_question *question)
{
    const struct listed_question *listed = &question->listed;
    const struct found_run *run = question->run;
    return json_pack("{so so so so so so so sb}", "run", json_text(run->label.id), "workspace",
                     json_text(run->label.workspace), "question", json_text(listed->number), "kind",
                     json_text(listed->kind), "subject", json_text(listed->subject), "reason",
                     json_text(listed->reason), "text",
                     json_text(question_read_text(pool, run->dir, listed->number)), "waiting",
                     listed->is_waiting);
}

static void render_list(struct buf *out, const json_t *report)
{
    const json_t *questions = json_object_get(report, "questions");
    const json_t *item = NULL;
    if (json_array_size(questions) == 0)
        print_line(out, "No question is open.");
    else
        print_line(out, "%-12s %-8s %-7s %-5s %s", "RUN", "QUESTION", "STATE", "KIND", "ABOUT");
    json_each(item, questions)
        print_line(out, "%-12s %-8s %-7s %-5s %s", json_text_at(item, "run"),
                   json_text_at(item, "question"),
                   json_is_true(json_object_get(item, "waiting")) ? "waiting" : "expired",
                   json_text_at(item, "kind"), json_text_at(item, "subject"));
    json_each(item, json_object_get(report, "always"))
        print_line(out, "Always allowed in this project: %s %s", json_text_at(item, "kind"),
                   json_text_at(item, "subject"));
}

/* The workspace of the run that was named, or else the current directory. */
static const char *project_of(const struct invocation *invocation, const struct found_run *run)
{
    return run->label.id ? run->label.workspace : invocation->host.current_dir;
}

static int list_open(struct invocation *invocation, const struct found_run *run)
{
    struct pool *pool = invocation->pool;
    const char *project = project_of(invocation, run);
    struct approvals approvals = {0};
    if (project &&
        approvals_read(pool, invocation->host.state, project, &approvals, &invocation->error) < 0)
        return -1;
    json_t *questions = json_array();
    json_t *always = json_array();
    open_questions open = gather(pool, invocation->host.state, run->label.id);
    list_each(question, open)
        json_add(questions, describe(pool, question));
    for (int kind = 0; kind < QUESTION_KIND_COUNT; kind++) {
        list_each(subject, approvals.subjects[kind])
            json_add(always, json_pack("{ss so}", "kind", question_kind_names[kind], "subject",
                                       json_text(*subject)));
    }
    return output_report(invocation, json_pack("{so so}", "questions", questions, "always", always),
                         render_list);
}

static int send_answer(struct invocation *invocation, const struct found_run *run,
                       const char *number, enum ask_answer answer)
{
    const char *argument = pool_format(invocation->pool, "%.20s %s", number, answer_name(answer));
    return operator_ask(invocation->pool, run, VERB_APPROVE, argument) ? EXIT_YES : EXIT_NO;
}

/* All of it is shown, behind a margin that it cannot leave. Of several empty lines, only the first
 * is, or they could push the rest off the screen. Returns how many lines it printed. */
static size_t show_text(struct buf *out, const char *text)
{
    size_t count = 0;
    bool was_blank = false;
    for (const char *line = text; *line;) {
        size_t length = strcspn(line, "\n");
        bool is_blank = strspn(line, " ") >= length;
        if (!is_blank || !was_blank) {
            print_line(out, "  | %.*s", (int)length, line);
            count++;
        }
        was_blank = is_blank;
        line += length + (line[length] != '\0');
    }
    return count;
}

static int put_question(struct invocation *invocation, const struct open_question *question)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf out = {0};
    const struct listed_question *listed = &question->listed;
    const struct run_label *label = &question->run->label;
    const char *text = question_read_text(&pool, question->run->dir, listed->number);
    if (!text && streq(listed->kind, question_kind_names[QUESTION_WRITE]))
        return 0; /* it has just been closed */
    buf_add(&out, "\n");
    size_t lines = text ? show_text(&out, text) : 0;
    print_line(&out, "Run %s (%s) in %s", label->id,
               label->command.count ? label->command.items[0] : "a session", label->workspace);
    if (text)
        print_line(&out, "wrote all of the text above (%zu line%s, %zu bytes) to %s: %s.", lines,
                   lines == 1 ? "" : "s", strlen(text), listed->subject, listed->reason);
    else
        print_line(&out, "%s to connect to %s.", listed->is_waiting ? "waits" : "tried",
                   listed->subject);
    buf_add(&out, "Allow it? [o]nce, for this [r]un, [a]lways for this project, or [n]o: ");
    return output_text(invocation, &out);
}

static bool is_still_open(const struct open_question *question)
{
    SCOPED(pool_free) struct pool pool = {0};
    listed_questions listed = questions_read(&pool, question->run->dir);
    list_each(each, listed) {
        if (streq(each->number, question->listed.number))
            return true;
    }
    return false;
}

static enum ask_answer parse_typed(const char *line)
{
    static const enum ask_answer answers[] = {ASK_ONCE, ASK_RUN, ASK_ALWAYS, ASK_NO};
    array_each(answer, answers) {
        if (*line && strncasecmp(line, answer_name(*answer), strlen(line)) == 0)
            return *answer;
    }
    return ASK_PENDING;
}

/* What was typed before the question showed was not meant for it. Returns 0 when input has ended.
 */
static int ask_user(struct invocation *invocation, const struct open_question *question)
{
    char line[64] = "";
    (void)tcflush(STDIN_FILENO, TCIFLUSH);
    if (put_question(invocation, question) < 0)
        return -1;
    while (!fd_wait(STDIN_FILENO, POLLIN, REFRESH_MS)) {
        if (!is_still_open(question)) {
            say("that question is no longer open");
            (void)fd_wait(-1, 0, PAUSE_MS);
            return 1;
        }
    }
    if (read(STDIN_FILENO, line, sizeof line - 1) <= 0)
        return 0;
    line[strcspn(line, " \r\n")] = '\0';
    enum ask_answer answer = parse_typed(line);
    if (answer == ASK_PENDING)
        say("type o, r, a or n, and Enter");
    else if (send_answer(invocation, question->run, question->listed.number, answer) == EXIT_YES)
        say("%s %s", answer == ASK_NO ? "refused" : "allowed", question->listed.subject);
    return 1;
}

static int serve_terminal(struct invocation *invocation, const char *id)
{
    const char *state = invocation->host.state;
    if (!isatty(STDIN_FILENO))
        return fail_input(&invocation->error,
                          "approve asks on a terminal; from a script, use 'astbox approve --list' "
                          "and 'astbox approve RUN QUESTION ANSWER'");
    say("waiting for questions from runs that were started with --ask; Ctrl-C ends this");
    for (int result = 1; result > 0;) {
        SCOPED(pool_free) struct pool pool = {0};
        struct found_run run;
        if (id && !(lookup_by_id(&pool, state, COLLECTION_LIVE, id, &run) && run.is_live))
            break;
        open_questions open = gather(&pool, state, id);
        if (open.count > 0)
            result = ask_user(invocation, &open.items[0]);
        else if (fd_wait(STDIN_FILENO, POLLIN, REFRESH_MS))
            result = read(STDIN_FILENO, &(char){0}, 1) > 0;
        if (result < 0)
            return -1;
    }
    return EXIT_YES;
}

static int perform_approve(struct invocation *invocation)
{
    const strings *words = &invocation->operands;
    const char *state = invocation->host.state;
    struct error *err = &invocation->error;
    struct found_run run = {0};
    bool lists = option_given(invocation, OPTION_LIST) || output_is_json(invocation);
    bool forgets = option_given(invocation, OPTION_FORGET);
    bool answers = words->count == 3 && answer_parse(words->items[2]) != ASK_PENDING;
    if ((words->count > 1 && !answers) || lists + forgets + answers > 1)
        return fail_input(err, "approve takes a run, a question's number and one of once, run, "
                               "always and no; or --list; or --forget");
    if (!state)
        return fail(err, "there is no state folder; set HOME or XDG_STATE_HOME");
    if (words->count > 0 &&
        lookup_run(invocation->pool, state, COLLECTION_LIVE, words->items[0], &run, err) < 0)
        return -1;
    if (answers)
        return send_answer(invocation, &run, words->items[1], answer_parse(words->items[2]));
    if (forgets && !project_of(invocation, &run))
        return fail_input(err, "the current folder is gone");
    if (forgets)
        return approvals_forget(state, project_of(invocation, &run), err);
    return lists ? list_open(invocation, &run) : serve_terminal(invocation, run.label.id);
}

const struct command command_approve = {
    .name = "approve",
    .perform = perform_approve,
    .groups = GROUP_APPROVE | GROUP_FORMAT,
    .operands = "[RUN [QUESTION once|run|always|no]]",
    .summary = "answer the questions of a run that has --ask",
    .details =
        "With no answer given, it stays on this terminal and puts each question as it comes.\n\n"
        "Examples:\n"
        "  astbox approve\n"
        "  astbox approve --list\n"
        "  astbox approve last 1 run\n\n"
        "Exit status: 0 done; 1 the run refused or did not answer; 2 bad input, or no such run.\n",
};
