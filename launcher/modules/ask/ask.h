/* --ask: what would be blocked waits for the user. A question is put on the host, through `astbox
 * approve`, a desktop notification or a hook, where the workload can neither draw nor answer it. */
#pragma once

#include "launcher/core/module.h"

extern const struct module ask_module;

enum question_kind {
    QUESTION_HOST,  /* subject: HOST:PORT */
    QUESTION_WRITE, /* subject: a held file's path */
    QUESTION_KIND_COUNT,
};

/* Each grants more than the one before. */
enum ask_answer {
    ASK_PENDING,
    ASK_NO,
    ASK_ONCE,
    ASK_RUN,
    ASK_ALWAYS,
};

struct question {
    enum question_kind kind;
    const char *subject;
    const char *reason;     /* may be NULL */
    const struct buf *text; /* what a write would put there; it replaces an earlier question's */
    uint64_t tag;           /* the asker's own */
    /* Gets the answer, or ASK_NO when the time is up; the user may still say yes after that.
     * Returns whether anything was waiting for it. */
    bool (*resume)(void *data, const struct question *question, enum ask_answer answer);
    void *data;
};

bool ask_is_on(const struct context *context);

/* Adds a PATH that the operator has granted to the report's answers. It must last as long. */
void ask_note_read(struct context *context, const char *path);

/* Returns an answer that holds already, or else ASK_PENDING, with a copy of QUESTION left open. */
enum ask_answer ask_put(struct context *context, const struct question *question);
/* Whether a question of that KIND is open, and its time is not up. */
bool ask_is_waiting(const struct context *context, enum question_kind kind);
/* Closes the open questions of that KIND that MATCH, or all of them if that is NULL. */
void ask_withdraw(struct context *context, enum question_kind kind,
                  bool (*matches)(void *data, const struct question *question), void *data);
