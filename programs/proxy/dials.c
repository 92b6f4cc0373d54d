/* Decides when each connection is dialled. A host that never answers holds its dials for ten
 * seconds, so each destination has its own queue, and most dials are kept for those with none. */
#include <stdlib.h>

#include "programs/proxy/proxy.h"

enum {
    DIALS_PER_DESTINATION = 16,
    SHARED_DIALS = 64, /* once this many are open, a destination gets one at a time */
};

static struct dial_queue *find_queue(struct dials *dials, struct destination to)
{
    struct dial_queue *queue = NULL;
    TAILQ_FOREACH(queue, &dials->queues, in_queues)
    {
        if (queue->port == to.port && streq(queue->host, to.host))
            return queue;
    }
    queue = calloc(1, sizeof *queue);
    if (!queue)
        out_of_memory();
    memcpy(queue->host, to.host, strnlen(to.host, HOST_SIZE - 1));
    queue->port = to.port;
    TAILQ_INIT(&queue->waiting);
    TAILQ_INSERT_TAIL(&dials->queues, queue, in_queues);
    return queue;
}

static void free_if_unused(struct dials *dials, struct dial_queue *queue)
{
    if (queue->open > 0 || !TAILQ_EMPTY(&queue->waiting))
        return;
    TAILQ_REMOVE(&dials->queues, queue, in_queues);
    free(queue);
}

static bool may_dial(const struct dials *dials, const struct dial_queue *queue)
{
    return !TAILQ_EMPTY(&queue->waiting) && dials->open < MAX_OPEN_DIALS &&
           queue->open < (dials->open < SHARED_DIALS ? DIALS_PER_DESTINATION : 1);
}

static void dial_first(struct dials *dials, struct dial_queue *queue)
{
    struct connection *connection = TAILQ_FIRST(&queue->waiting);
    uint32_t id = 0;
    while (dials->slots[id].queue)
        id++;
    TAILQ_REMOVE(&queue->waiting, connection, in_dial_queue);
    connection->dial_queue = NULL;
    connection->dial = &dials->slots[id];
    dials->slots[id] = (struct dial_slot){queue, connection, false};
    queue->open++;
    dials->open++;
    broker_client_send(PROXY_DIAL, id, connection->to, "");
}

void dials_request(struct connection *connection)
{
    struct dials *dials = &connection->proxy->dials;
    struct dial_queue *queue = find_queue(dials, connection->to);
    connection->upstream_wanted = true;
    connection->dial_queue = queue;
    TAILQ_INSERT_TAIL(&queue->waiting, connection, in_dial_queue);
    if (may_dial(dials, queue))
        dial_first(dials, queue);
    else if (queue->open == 0)
        broker_client_report_limit(LIMIT_OF_DIALS, MAX_OPEN_DIALS);
}

void dials_check_client(const struct connection *connection)
{
    const struct proxy *proxy = connection->proxy;
    struct dial_slot *dial = connection->dial;
    if (!proxy->policy.asks || !dial || dial->has_hung_up || !connection->client.hung_up)
        return;
    dial->has_hung_up = true;
    broker_client_send(PROXY_HUNG_UP, (uint32_t)(dial - proxy->dials.slots), connection->to, "");
}

void dials_cancel(struct connection *connection)
{
    if (connection->dial_queue) {
        TAILQ_REMOVE(&connection->dial_queue->waiting, connection, in_dial_queue);
        free_if_unused(&connection->proxy->dials, connection->dial_queue);
    }
    if (connection->dial)
        connection->dial->connection = NULL;
    connection->dial_queue = NULL;
    connection->dial = NULL;
    connection->upstream_wanted = false;
}

struct connection *dials_finish(struct dials *dials, uint32_t id)
{
    struct dial_slot done = dials->slots[id];
    if (!done.queue)
        return NULL;
    dials->slots[id] = (struct dial_slot){0};
    if (done.connection)
        done.connection->dial = NULL;
    dials->open--;
    done.queue->open--;
    /* Destinations take turns. */
    TAILQ_REMOVE(&dials->queues, done.queue, in_queues);
    TAILQ_INSERT_TAIL(&dials->queues, done.queue, in_queues);
    free_if_unused(dials, done.queue);
    struct dial_queue *queue = NULL;
    TAILQ_FOREACH(queue, &dials->queues, in_queues)
    {
        if (may_dial(dials, queue))
            dial_first(dials, queue);
    }
    return done.connection;
}
