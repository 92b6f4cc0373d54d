/* A question's life: it waits, and is answered, expires or is withdrawn. */
#include <stdio.h>

#include "common/text.h"
#include "launcher/modules/ask/state.h"

enum {
    MAX_WAITING = 32,
    MAX_SUBJECTS = 1024,
    MAX_NOTES = 4096, /* the record has the rest */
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
    if (asked->ask->notes.count < MAX_NOTES)
        list_add(context->pool, asked->ask->notes, {kind, subject, answer, by});
    context_emit(context, &(struct event){EVENT_OPERATOR, answer < ASK_ONCE, event_clock(),
                                          .subject = pool_format(&pool, "answer %s %s: %s", kind,
                                                                 subject, answer_name(answer)),
                                          .reason = by});
}

void ask_note_read(struct context *context, const char *path)
{
    list_add(context->pool, ask_of(context)->notes, {"read", path, ASK_RUN, "operator"});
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

static struct asked *find_subject(const struct ask *ask, const struct question *question)
{
    list_each(asked, ask->questions) {
        const struct question *earlier = &(*asked)->question;
        if (earlier->kind == question->kind && streq(earlier->subject, question->subject))
            return *asked;
    }
    return NULL;
}

static size_t count_of(const struct ask *ask, enum question_kind kind, bool only_waiting)
{
    size_t count = 0;
    list_each(asked, ask->questions)
        count +=
            (*asked)->question.kind == kind && (!only_waiting || (*asked)->state == ASKED_WAITING);
    return count;
}

bool ask_is_waiting(const struct context *context, enum question_kind kind)
{
    return count_of(ask_of(context), kind, true) > 0;
}

/* It starts closed. */
static struct asked *add_subject(struct ask *ask, const struct question *question)
{
    struct pool *pool = ask->context->pool;
    struct asked *asked = pool_alloc(pool, sizeof *asked);
    *asked = (struct asked){
        ask,
        {question->kind, pool_copy(pool, question->subject), .resume = question->resume,
         .data = question->data},
        .state = ASKED_CLOSED,
        .timer = {expire, .data = asked},
        .answerer = {.process = HELPER_UNSET, .output = -1},
    };
    list_add(pool, ask->questions, asked);
    if (strings_contain(&ask->approvals.subjects[question->kind], question->subject)) {
        asked->standing = ASK_ALWAYS;
        note(asked, ASK_ALWAYS, "project");
    }
    return asked;
}

static enum ask_answer refuse_over_limit(struct ask *ask)
{
    context_warn(ask->context,
                 "some things were refused unasked: %d hosts and as many files may wait at once, "
                 "and a run may ask about %d of each",
                 MAX_WAITING, MAX_SUBJECTS);
    return ASK_NO;
}

static void announce(const struct asked *asked)
{
    const struct ask *ask = asked->ask;
    if (ask->numbers <= MAX_ANNOUNCED && ask->hook_command.words.count == 0)
        context_say(ask->context, "%s %s waits for you: run 'astbox approve' in another terminal",
                    asked->question.kind == QUESTION_HOST ? "a connection to" : "the held file",
                    asked->question.subject);
}

/* If ASKED is open already, QUESTION takes its place, and an answer to the old number is refused.
 */
static enum ask_answer open_question(struct asked *asked, const struct question *question)
{
    struct ask *ask = asked->ask;
    struct context *context = ask->context;
    bool was_waiting = asked->state == ASKED_WAITING;
    if (!was_waiting && count_of(ask, question->kind, true) >= MAX_WAITING)
        return refuse_over_limit(ask);
    question_remove_text(context->run_dir.fd, asked->number);
    (void)snprintf(asked->number, sizeof asked->number, "%zu", ++ask->numbers);
    asked->question.tag = question->tag;
    const char *reason = asked->question.reason;
    if (question->reason && !(reason && streq(reason, question->reason)))
        asked->question.reason = pool_copy(context->pool, question->reason);
    if (question->text &&
        question_write_text(context->run_dir.fd, asked->number, question->text) < 0) {
        close_question(asked);
        publish(ask);
        return ASK_NO;
    }
    answerer_renew(asked);
    asked->state = ASKED_WAITING;
    loop_set_timer(context->loop, &asked->timer,
                   event_clock() + (int64_t)ask->timeout_ms * NS_PER_MS);
    publish(ask);
    if (!was_waiting)
        announce(asked);
    return ASK_PENDING;
}

enum ask_answer ask_put(struct context *context, const struct question *question)
{
    struct ask *ask = ask_of(context);
    struct asked *asked = find_subject(ask, question);
    if (!asked && count_of(ask, question->kind, false) >= MAX_SUBJECTS)
        return refuse_over_limit(ask);
    if (!asked)
        asked = add_subject(ask, question);
    enum ask_answer answer = asked->standing;
    if (answer != ASK_PENDING) {
        asked->standing = answer == ASK_ONCE ? ASK_PENDING : answer;
        return answer;
    }
    if (asked->state == ASKED_CLOSED || question->text)
        return open_question(asked, question);
    return asked->state == ASKED_WAITING ? ASK_PENDING : ASK_NO;
}

void ask_withdraw(struct context *context, enum question_kind kind,
                  bool (*matches)(void *data, const struct question *question), void *data)
{
    struct ask *ask = ask_of(context);
    bool has_changed = false;
    list_each(each, ask->questions) {
        struct asked *asked = *each;
        if (asked->state != ASKED_CLOSED && asked->question.kind == kind &&
            (!matches || matches(data, &asked->question))) {
            close_question(asked);
            has_changed = true;
        }
    }
    if (has_changed)
        publish(ask);
}
