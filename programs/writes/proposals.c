/* With --ask, each held file is proposed to the user once it is complete. What lands is the very
 * text that was proposed, with that mode and at that path, and only if the command's file still has
 * all three. A link is never proposed, as what it leads to could change afterwards. */
#include "programs/writes/proposals.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "common/fd.h"
#include "programs/writes/files.h"

enum {
    MAX_OPEN_PROPOSALS = 1024
};

struct proposal {
    struct proposal *next;
    size_t number;
    struct hold *hold;
    const struct path_entry *entry;
    mode_t mode;
    struct buf text;
};

/* A user cannot review what is too long, or is no text. */
static bool read_held(struct write_broker *broker, struct hold *hold, struct proposal *read)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct content content;
    if (content_open(&pool, broker->store.dir, journal_name(JOURNAL_HELD, hold->number).text,
                     &content) < 0)
        return false;
    SCOPED_FD fd = content.fd;
    *read = (struct proposal){.hold = hold, hold->entry, content.mode};
    return !content.link && fd_read_all(fd, WRITES_MAX_PROPOSAL_BYTES, &read->text) == 0 &&
           strlen(buf_text(&read->text)) == read->text.length;
}

static bool is_still_held(const struct proposal *proposal)
{
    return proposal->hold->entry == proposal->entry && proposal->hold->why;
}

static bool is_current(struct write_broker *broker, const struct proposal *proposal)
{
    struct proposal now = {0};
    bool is_same = is_still_held(proposal) && read_held(broker, proposal->hold, &now) &&
                   now.mode == proposal->mode &&
                   streq(buf_text(&now.text), buf_text(&proposal->text));
    buf_free(&now.text);
    return is_same;
}

static void withdraw(struct write_broker *broker, struct proposal *proposal)
{
    struct proposal **link = &broker->proposals.open;
    while (*link != proposal)
        link = &(*link)->next;
    *link = proposal->next;
    broker->proposals.open_count--;
    supervisor_tell(&broker->supervisor, WRITES_WITHDRAWN, proposal->number, NULL, NULL);
    proposal->hold->proposal = NULL;
    buf_free(&proposal->text);
    free(proposal);
}

static void send_proposal(struct write_broker *broker, const struct proposal *proposal)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *why = proposal->hold->why;
    if (proposal->mode & (S_IXUSR | S_IXGRP | S_IXOTH | S_IWOTH))
        why = pool_format(&pool, "its mode is %03o, and %s", proposal->mode & ALLPERMS, why);
    SCOPED_FD file = memfd_create("proposal", MFD_CLOEXEC);
    if (file >= 0 && fd_write_all(file, proposal->text.data, proposal->text.length) == 0)
        supervisor_send(&broker->supervisor, WRITES_PROPOSED, proposal->number,
                        proposal->entry->path, why, file);
}

/* The new one is sent before the old one is withdrawn, so that it takes that one's place. */
void proposals_offer(struct write_broker *broker, struct hold *hold)
{
    struct proposal *last = hold->proposal;
    if (!broker->rules->asks || (last && is_current(broker, last)))
        return;
    struct proposal now = {0};
    struct proposal *added = NULL;
    if (hold->why && (!hold->covers_secret || hold->base) &&
        broker->proposals.open_count < MAX_OPEN_PROPOSALS &&
        broker->proposals.numbers < WRITES_MAX_PROPOSALS && read_held(broker, hold, &now))
        added = malloc(sizeof *added);
    if (added) {
        *added = now;
        added->number = broker->proposals.numbers++;
        added->next = broker->proposals.open;
        broker->proposals.open = added;
        broker->proposals.open_count++;
        send_proposal(broker, added);
    } else {
        buf_free(&now.text);
    }
    if (last)
        withdraw(broker, last);
    hold->proposal = added;
}

/* Returns why it did not land, or NULL. */
static const char *land(struct write_broker *broker, const struct proposal *proposal)
{
    SCOPED_PLACE place = PLACE_UNSET;
    struct hold *hold = proposal->hold;
    if (place_find(broker, hold->entry->path, &place) != ANSWER_DONE || !place.tree ||
        !hold_may_replace(hold, &place))
        return "the host has changed it since";
    int landed = landing_approve(broker, hold, &place, &proposal->text, proposal->mode);
    if (landed > 0)
        hold_release(broker, hold);
    if (landed < 0)
        return strerror(errno);
    return landed == 0 && hold->why ? "its settings do not merge with the host's as they were shown"
                                    : NULL;
}

/* One that has changed since will be proposed anew. */
static void take_approval(struct write_broker *broker, size_t number)
{
    struct proposal *proposal = broker->proposals.open;
    while (proposal && proposal->number != number)
        proposal = proposal->next;
    if (!proposal)
        return;
    const char *problem = is_current(broker, proposal) ? land(broker, proposal) : NULL;
    if (problem)
        supervisor_tell(&broker->supervisor, WRITES_NOT_LANDED, 0, proposal->entry->path, problem);
    withdraw(broker, proposal);
}

static void update(struct write_broker *broker)
{
    struct supervisor *supervisor = &broker->supervisor;
    for (size_t i = 0; i < supervisor->approved.count; i++) /* it may grow meanwhile */
        take_approval(broker, supervisor->approved.items[i]);
    supervisor->approved.count = 0;
    for (struct proposal *proposal = broker->proposals.open, *next = NULL; proposal;
         proposal = next) {
        next = proposal->next;
        if (!is_still_held(proposal))
            withdraw(broker, proposal);
    }
}

void proposals_check(struct write_broker *broker)
{
    if (!broker->proposals.open)
        return;
    (void)supervisor_listen(&broker->supervisor, false);
    update(broker);
}

void proposals_finish(struct write_broker *broker)
{
    if (!broker->rules->asks)
        return;
    holds_settle(broker, false);
    update(broker);
    supervisor_tell(&broker->supervisor, WRITES_ALL_PROPOSED, 0, NULL, NULL);
    for (bool may_get_more = true; may_get_more && broker->proposals.open;) {
        may_get_more = supervisor_listen(&broker->supervisor, true);
        update(broker);
    }
}
