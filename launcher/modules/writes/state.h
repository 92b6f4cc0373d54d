/* What the files of the writes module share. */
#pragma once

#include "launcher/core/state/journals.h"
#include "launcher/modules/writes/writes.h"

/* The first few of a kind of message, and how many there were. */
struct tally {
    strings first;
    size_t count;
};

struct writes {
    uint64_t budget;
    struct context *context;

    struct journal_dir journal;
    int data; /* the journal's own directory */
    int channel;
    struct watch watch;
    int passed; /* what came with the last message; in the end, the broker's inotify instance */
    bool is_done;
    bool has_gone;
    bool is_all_proposed, has_lingered, has_said_it_waits, has_stopped_asking;

    struct journal_summary summary;
    struct tally addresses, unmasked, lost, kept;
    strings held; /* those for which an event was emitted */
};

/* rules.c */

/* Guards what protected links lead to, and what the programs on PATH do. */
void writes_plan_guards(struct context *context);
void writes_fill_rules(struct context *context, uint64_t budget);

/* programs.c. Adds the directories of the caller's PATH that the command can write. */
void writes_add_program_dirs(struct context *context);

/* messages.c */

/* Handles one message of the broker's. Returns false at the end of the channel, or on failure. */
bool writes_receive(struct writes *writes);
void writes_announce(struct writes *writes);

/* asking.c */
void writes_ask(struct writes *writes, const struct writes_message *message, int file);
void writes_withdraw(const struct writes *writes, uint64_t proposal);
/* The module's `lingers` hook. */
bool writes_awaits_answers(void *self, const struct context *context);
void writes_stop_asking(struct writes *writes);

/* leftovers.c */
void writes_recover(const struct recovery *recovery);
