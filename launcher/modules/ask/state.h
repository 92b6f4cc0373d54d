/* What the files of the ask module share. */
#pragma once

#include "launcher/core/hooks.h"
#include "launcher/modules/ask/stored.h"

/* A hook or a notification, which prints its answer. */
struct answerer {
    bool was_started;
    struct helper process;
    int output; /* or -1 */
    struct watch watch;
    char line[16];
};

/* There is one for each subject. A new question about it gets a new number. */
struct asked {
    struct ask *ask;
    struct question question; /* its text is in the run's directory */
    char number[24];
    enum {
        ASKED_WAITING,
        ASKED_EXPIRED, /* nothing waits any more, but it can still be answered */
        ASKED_CLOSED,
    } state;
    enum ask_answer standing; /* for the next attempt */
    struct timer timer;
    struct answerer answerer;
};

/* For the report. */
struct decision_note {
    const char *kind;
    const char *subject;
    enum ask_answer answer;
    const char *by;
};

struct ask {
    bool is_on;
    uint64_t timeout_ms;
    struct hook_command hook_command;

    struct context *context;
    struct approvals approvals;
    struct hook hook; /* the user's, or the program that notifies; its words may be NULL */
    struct hook_command notifier;
    LIST(struct asked *) questions;
    size_t numbers;
    LIST(struct decision_note) notes;
};

/* questions.c */
struct ask *ask_of(const struct context *context);
/* BY says who answered. */
int question_answer(struct asked *asked, enum ask_answer answer, const char *by, struct error *err);
/* ARGUMENT is that of a GRANT_ANSWER. */
int questions_answer(struct ask *ask, const char *argument, struct error *err);

/* answerers.c */
/* Once init has been forked. */
void answerers_prepare(struct ask *ask);
/* Starts one for each question that waits and has had none, as far as there is room. */
void answerers_start(struct ask *ask);
void answerer_stop(struct asked *asked);
/* For a question whose text has changed. */
void answerer_renew(struct asked *asked);
