/* The files through which `astbox approve` learns of questions, and which keep its answers.
 *
 *     runs/ID/questions    the run's open questions
 *     runs/ID/question-N   the text that a write would land
 *     approvals/KEY        what is always allowed in one workspace */
#pragma once

#include "launcher/modules/ask/ask.h"

extern const char *const question_kind_names[QUESTION_KIND_COUNT];

/* Returns ASK_PENDING if WORD is no answer. */
enum ask_answer answer_parse(const char *word);
const char *answer_name(enum ask_answer answer);

struct listed_question {
    const char *number;
    const char *kind;
    const char *subject;
    const char *reason; /* or NULL */
    bool is_waiting;    /* otherwise its time is up */
};
typedef LIST(struct listed_question) listed_questions;

/* These two return -1 with errno. */
int questions_write(int run_dir, const listed_questions *questions);
int question_write_text(int run_dir, const char *number, const struct buf *text);
void question_remove_text(int run_dir, const char *number);

listed_questions questions_read(struct pool *pool, const char *run_dir);
/* Returns NULL if the question has none, or has been closed. */
const char *question_read_text(struct pool *pool, const char *run_dir, const char *number);

struct approvals {
    strings subjects[QUESTION_KIND_COUNT];
};

int approvals_read(struct pool *pool, const char *state, const char *workspace,
                   struct approvals *approvals, struct error *err);
int approvals_add(const char *state, const char *workspace, enum question_kind kind,
                  const char *subject, struct error *err);
int approvals_forget(const char *state, const char *workspace, struct error *err);
