/* With --ask, each held file is proposed to the user once it is complete. What lands is the very
 * text that was proposed, and only if the command's file still has it. */
#include "programs/writes/proposals.h"

#include <sys/mman.h>

#include "common/fd.h"
#include "programs/writes/files.h"

enum {
    MAX_PROPOSALS = 1024
};

struct proposal {
    struct hold *hold; /* NULL once a later one has replaced it */
    struct content content;
    struct buf text; /* of a regular file */
};

/* A user cannot review what is too long, or is no text. */
static bool read_held(struct write_broker *broker, const struct hold *hold, struct pool *pool,
                      struct proposal *read)
{
    if (content_open(pool, broker->store.dir, journal_name(JOURNAL_HELD, hold->number).text,
                     &read->content) < 0)
        return false;
    SCOPED_FD fd = fd_take(&read->content.fd);
    return read->content.link || (fd_read_all(fd, WRITES_MAX_PROPOSAL_BYTES, &read->text) == 0 &&
                                  strlen(buf_text(&read->text)) == read->text.length);
}

static bool are_alike(const struct proposal *one, const struct proposal *other)
{
    return one->content.mode == other->content.mode &&
           (one->content.link ? streq(one->content.link, other->content.link)
                              : streq(buf_text(&one->text), buf_text(&other->text)));
}

static void drop(struct proposal *proposal)
{
    proposal->hold = NULL;
    buf_free(&proposal->text);
}

static void send_proposal(struct write_broker *broker, const struct proposal *proposal)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *link = proposal->content.link;
    const char *text =
        link ? pool_format(&pool, "(a link to %s)", link) : buf_text(&proposal->text);
    SCOPED_FD file = memfd_create("proposal", MFD_CLOEXEC);
    if (file >= 0 && fd_write_all(file, text, strlen(text)) == 0)
        supervisor_send(&broker->supervisor, WRITES_PROPOSED, broker->proposals.count - 1,
                        proposal->hold->entry->path, proposal->hold->why, file);
}

void proposals_offer(struct write_broker *broker, struct hold *hold)
{
    if (!broker->rules->asks || !hold->why || (hold->covers_secret && !hold->base) ||
        broker->proposals.count == MAX_PROPOSALS)
        return;
    SCOPED(pool_free) struct pool pool = {0};
    struct proposal now = {.hold = hold};
    struct proposal *last = hold->proposal;
    if (!read_held(broker, hold, &pool, &now) || (last && last->hold && are_alike(last, &now))) {
        drop(&now);
        return;
    }
    if (last)
        drop(last);
    now.content.link = now.content.link ? pool_copy(&broker->pool, now.content.link) : NULL;
    hold->proposal = memcpy(pool_alloc(&broker->pool, sizeof now), &now, sizeof now);
    list_add(&broker->pool, broker->proposals, hold->proposal);
    send_proposal(broker, hold->proposal);
}

static void land(struct write_broker *broker, struct proposal *proposal)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_PLACE place = PLACE_UNSET;
    struct hold *hold = proposal->hold;
    struct proposal now = {0};
    if (hold && hold->entry && read_held(broker, hold, &pool, &now) && are_alike(proposal, &now) &&
        place_find(broker, hold->entry->path, &place) == ANSWER_DONE && place.tree &&
        hold_may_replace(hold, &place) &&
        landing_approve(broker, hold, &place, &proposal->content, &proposal->text) > 0)
        hold_release(broker, hold);
    drop(&now);
    drop(proposal);
}

void proposals_land_approved(struct write_broker *broker)
{
    struct supervisor *supervisor = &broker->supervisor;
    for (size_t i = 0; i < supervisor->approved.count; i++) { /* it may grow meanwhile */
        if (supervisor->approved.items[i] < broker->proposals.count)
            land(broker, broker->proposals.items[supervisor->approved.items[i]]);
    }
    supervisor->approved.count = 0;
}

void proposals_finish(struct write_broker *broker)
{
    if (!broker->rules->asks)
        return;
    holds_settle(broker, false);
    supervisor_tell(&broker->supervisor, WRITES_ALL_PROPOSED, 0, NULL, NULL);
    while (broker->proposals.count > 0 && supervisor_listen(&broker->supervisor, true))
        proposals_land_approved(broker);
    proposals_land_approved(broker);
}
