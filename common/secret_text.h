/* Finds private keys, tokens, logins and passwords in text, by policies/secrets.list. */
#pragma once

#include "common/base.h"

enum {
    /* How far before and after its place a secret is looked at. Windows overlap by this much. */
    SECRET_CONTEXT_BYTES = 1024
};

enum secret_kind {
    SECRET_NONE,
    SECRET_NAME, /* of a file; never found in text */
    SECRET_PRIVATE_KEY,
    SECRET_TOKEN,
    SECRET_LOGIN,
    SECRET_SETTING,
    SECRET_KIND_COUNT,
};

struct secret {
    enum secret_kind kind;
    const char *start;
    size_t length;
};

/* The text must go on to a NUL, at `end` or after it. */
struct secret_search {
    const char *start;
    const char *next;
    const char *end;  /* nothing is looked for from here on, but a secret may run past it */
    bool is_settings; /* so a password need not look random */
};

/* Returns false at the end. It takes time in proportion to the text, and is thread-safe. */
bool secret_next(struct secret_search *search, struct secret *found);

/* Whether TEXT has a long run of letters and digits that does not read as words and numbers do. It
 * says yes far more readily than secret_next, so it is for what can be left out at little cost. */
bool secret_could_be_token(const char *text);

/* As in "it holds a private key". */
const char *secret_kind_reason(enum secret_kind kind);
