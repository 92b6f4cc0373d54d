/* A question's life: it waits, and is answered, expires or is withdrawn. */
#include "common/text.h"
#include "launcher/modules/ask/state.h"

enum {
    MAX_WAITING = 32,
    MAX_QUESTIONS = 1024,
    MAX_ANNOUNCED = 20,
};

struct ask *ask_of(const struct context *context)
{
    return context_module(context, &ask_module);
}

bool ask_is_on(const struct context *context)
{
    return ask_of(context)->is_on;
}

static void publish(struct ask *ask)
{
    SCOPED(pool_free) struct pool pool = {0};
    listed_questions open = {0};
    list_each(each, ask->questions) {
        const struct asked *asked = *each;
        if (asked->state != ASKED_CLOSED)
            list_add(&pool, open,
                     {asked->number, question_kind_names[asked->question.kind],
                      asked->question.subject, asked->question.reason,
                      asked->state == ASKED_WAITING});
    }
    if (questions_write(ask->context->run_dir.fd, &open) < 0)
        context_warn(ask->context, "cannot list the questions for 'astbox approve': %s",
                     strerror(errno));
    answerers_start(ask);
}

static void note(struct asked *asked, enum ask_answer answer, const char *by)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct context *context = asked->ask->context;
    const char *kind = question_kind_names[asked->question.kind];
    const char *subject = asked->question.subject;
    list_add(context->pool, asked->ask->notes, {kind, subject, answer, by});
    context_emit(context, &(struct event){EVENT_OPERATOR, answer < ASK_ONCE, event_clock(),
                                          .subject = pool_format(&pool, "answer %s %s: %s", kind,
                                                                 subject, answer_name(answer)),
                                          .reason = by});
}

static void stop_waiting(struct asked *asked)
{
    loop_set_timer(asked->ask->context->loop, &asked->timer, 0);
    answerer_stop(asked);
}

static void close_question(struct asked *asked)
{
    stop_waiting(asked);
    asked->state = ASKED_CLOSED;
    question_remove_text(asked->ask->context->run_dir.fd, asked->number);
}

static void expire(void *data)
{
    struct asked *asked = data;
    stop_waiting(asked);
    asked->state = ASKED_EXPIRED;
    note(asked, ASK_NO, "timeout");
    publish(asked->ask);
    (void)asked->question.resume(asked->question.data, &asked->question, ASK_NO);
}

int question_answer(struct asked *asked, enum ask_answer answer, const char *by, struct error *err)
{
    const struct context *context = asked->ask->context;
    const struct question *question = &asked->question;
    if (answer == ASK_ALWAYS && approvals_add(context->host->state, context->view.workspace,
                                              question->kind, question->subject, err) < 0)
        return -1;
    close_question(asked);
    note(asked, answer, by); /* first, so that nothing is granted that the record lacks */
    publish(asked->ask);
    bool was_awaited = question->resume(question->data, question, answer);
    asked->standing = answer == ASK_ONCE && was_awaited ? ASK_PENDING : answer;
    return 0;
}

int questions_answer(struct ask *ask, const char *argument, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings words = text_split(&pool, argument, " ");
    enum ask_answer answer = words.count == 2 ? answer_parse(words.items[1]) : ASK_PENDING;
    if (answer == ASK_PENDING)
        return fail_input(err, "that is no answer");
    list_each(asked, ask->questions) {
        if ((*asked)->state != ASKED_CLOSED && streq((*asked)->number, words.items[0]))
            return question_answer(*asked, answer, "operator", err);
    }
    return fail(err, "it has no open question %.20s; 'astbox approve --list' shows those it has",
                words.items[0]);
}

static struct asked *find_latest(const struct ask *ask, const struct question *question)
{
    for (size_t i = ask->questions.count; i-- > 0;) {
        const struct question *earlier = &ask->questions.items[i]->question;
        if (earlier->kind == question->kind && streq(earlier->subject, question->subject))
            return ask->questions.items[i];
    }
    return NULL;
}

static size_t count_waiting(const struct ask *ask, enum question_kind kind)
{
    size_t count = 0;
    list_each(asked, ask->questions)
        count += (*asked)->state == ASKED_WAITING && (*asked)->question.kind == kind;
    return count;
}

bool ask_is_waiting(const struct context *context, enum question_kind kind)
{
    return count_waiting(ask_of(context), kind) > 0;
}

/* It starts closed. */
static struct asked *add_question(struct ask *ask, const struct question *question)
{
    struct pool *pool = ask->context->pool;
    struct asked *asked = pool_alloc(pool, sizeof *asked);
    *asked = (struct asked){
        ask,
        *question,
        pool_format(pool, "%zu", ask->questions.count + 1),
        ASKED_CLOSED,
        .timer = {expire, .data = asked},
        .answerer = {.process = HELPER_UNSET, .output = -1},
    };
    asked->question.subject = pool_copy(pool, question->subject);
    asked->question.reason = question->reason ? pool_copy(pool, question->reason) : NULL;
    asked->question.text = NULL;
    list_add(pool, ask->questions, asked);
    return asked;
}

static enum ask_answer refuse_over_limit(struct ask *ask)
{
    if (!ask->is_over_limit)
        context_warn(ask->context,
                     "some things were refused unasked, as %d questions of a kind may wait at "
                     "once, and a run may put %d",
                     MAX_WAITING, MAX_QUESTIONS);
    ask->is_over_limit = true;
    return ASK_NO;
}

static enum ask_answer open_question(struct ask *ask, const struct question *question, bool is_new)
{
    struct context *context = ask->context;
    if (ask->questions.count >= MAX_QUESTIONS || count_waiting(ask, question->kind) >= MAX_WAITING)
        return refuse_over_limit(ask);
    struct asked *asked = add_question(ask, question);
    if (question->text &&
        question_write_text(context->run_dir.fd, asked->number, question->text) < 0)
        return ASK_NO;
    asked->state = ASKED_WAITING;
    loop_set_timer(context->loop, &asked->timer,
                   event_clock() + (int64_t)ask->timeout_ms * NS_PER_MS);
    publish(ask);
    if (is_new && ask->questions.count <= MAX_ANNOUNCED && ask->hook_command.words.count == 0)
        context_say(context, "%s %s waits for you: run 'astbox approve' in another terminal",
                    question->kind == QUESTION_HOST ? "a connection to" : "the held file",
                    question->subject);
    return ASK_PENDING;
}

enum ask_answer ask_put(struct context *context, const struct question *question)
{
    struct ask *ask = ask_of(context);
    struct asked *latest = find_latest(ask, question);
    if (!latest && strings_contain(&ask->approvals.subjects[question->kind], question->subject)) {
        latest = add_question(ask, question);
        latest->standing = ASK_ALWAYS;
        note(latest, ASK_ALWAYS, "project");
    }
    if (latest && latest->standing != ASK_PENDING) {
        enum ask_answer answer = latest->standing;
        latest->standing = answer == ASK_ONCE ? ASK_PENDING : answer;
        return answer;
    }
    bool is_open = latest && latest->state != ASKED_CLOSED;
    if (is_open && !question->text)
        return latest->state == ASKED_WAITING ? ASK_PENDING : ASK_NO;
    if (is_open) {
        close_question(latest);
        publish(ask);
    }
    return open_question(ask, question, !is_open);
}

void ask_withdraw(struct context *context, enum question_kind kind,
                  bool (*matches)(void *data, const char *subject), void *data)
{
    struct ask *ask = ask_of(context);
    bool has_changed = false;
    list_each(each, ask->questions) {
        struct asked *asked = *each;
        if (asked->state != ASKED_CLOSED && asked->question.kind == kind &&
            (!matches || matches(data, asked->question.subject))) {
            close_question(asked);
            has_changed = true;
        }
    }
    if (has_changed)
        publish(ask);
}
