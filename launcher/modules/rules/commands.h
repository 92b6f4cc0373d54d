/* L6:1's rules on commands. They go by what a command is called, so they stop a mistake and not an
 * attack: a copy under another name gets round them. programs/calls does the matching. */
#pragma once

#include "launcher/core/document.h"

enum {
    MAX_COMMAND_RULES = 1024
};

struct command_rule {
    bool allow;
    const char *name; /* where it was written, and what it says */
    strings words;    /* shell-style patterns: the program, then arguments */
};

typedef LIST(struct command_rule) command_rules;

struct command_rule command_rule_make(struct pool *pool, bool allow, const char *origin,
                                      const char *text);

/* Whether ITEM, one of a profile's `actions`, is about a command and not a request. */
bool command_rule_is_in(const struct node *item);

/* Puts those of a profile's `actions` ahead of the RULES that it inherits. */
int command_rules_read(struct pool *pool, const struct node *section, command_rules *rules,
                       struct error *err);
