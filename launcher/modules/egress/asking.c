/* With --ask, a connection to a host that is not on the list waits for the user's answer. */
#include <stdio.h>

#include "launcher/modules/ask/ask.h"
#include "launcher/modules/egress/internal.h"

/* Each is at the number that the proxy gave its dial. Its port is 0 unless it waits. */
struct held_dial {
    char host[HOST_SIZE];
    uint16_t port;
};

static struct destination destination_of(const struct held_dial *dial)
{
    return (struct destination){dial->host, dial->port};
}

/* If the list is full, the answer still holds: each connection then goes by the question. */
static void take_answer(struct egress *egress, const char *subject, enum ask_answer answer)
{
    if (answer >= ASK_RUN)
        (void)egress_add_host(egress, subject, &(struct error){0});
}

static void release(struct egress *egress, uint32_t id, bool is_allowed)
{
    struct held_dial dial = egress->held[id];
    struct error err;
    egress->held[id].port = 0;
    if (!egress->broker.is_revoked &&
        broker_answer_dial(&egress->broker, id, destination_of(&dial), is_allowed, &err) < 0)
        proxy_fail(egress, &err);
}

static bool resume(void *data, const struct question *question, enum ask_answer answer)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct egress *egress = data;
    bool was_awaited = false;
    take_answer(egress, question->subject, answer);
    for (uint32_t id = 0; id < MAX_OPEN_DIALS; id++) {
        const struct held_dial *dial = &egress->held[id];
        if (dial->port &&
            streq(destination_format(&pool, destination_of(dial)), question->subject)) {
            was_awaited |= !egress->broker.has_hung_up[id];
            release(egress, id, answer >= ASK_ONCE);
        }
    }
    return was_awaited;
}

static enum dial_decision decide(void *data, uint32_t id, struct destination to)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct egress *egress = data;
    const struct question question = {QUESTION_HOST, destination_format(&pool, to),
                                      .resume = resume, .data = egress};
    enum ask_answer answer = ask_put(egress->context, &question);
    if (answer != ASK_PENDING) {
        take_answer(egress, question.subject, answer);
        return answer >= ASK_ONCE ? DIAL_ALLOWED : DIAL_REFUSED;
    }
    (void)snprintf(egress->held[id].host, HOST_SIZE, "%s", to.host);
    egress->held[id].port = to.port;
    return DIAL_HELD;
}

void asking_start(struct egress *egress)
{
    egress->held = pool_alloc(egress->context->pool, MAX_OPEN_DIALS * sizeof *egress->held);
    egress->broker.decide_unlisted = decide;
    egress->broker.decide_data = egress;
}

static bool is_listed(void *data, const struct question *question)
{
    SCOPED(pool_free) struct pool pool = {0};
    const struct egress *egress = data;
    struct destination to;
    return destination_parse(&pool, question->subject, &to) &&
           policy_allows(&egress->plan.policy.config, to);
}

void asking_release_listed(struct egress *egress)
{
    for (uint32_t id = 0; egress->held && id < MAX_OPEN_DIALS; id++) {
        const struct held_dial *dial = &egress->held[id];
        if (dial->port && policy_allows(&egress->plan.policy.config, destination_of(dial)))
            release(egress, id, true);
    }
    ask_withdraw(egress->context, QUESTION_HOST, is_listed, egress);
}

void asking_stop(struct egress *egress)
{
    egress->broker.decide_unlisted = NULL;
    for (uint32_t id = 0; egress->held && id < MAX_OPEN_DIALS; id++) {
        if (egress->held[id].port)
            release(egress, id, false);
    }
    ask_withdraw(egress->context, QUESTION_HOST, NULL, NULL);
}
