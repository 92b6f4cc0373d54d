/* Splits a command line as sh does, without running any of it. wordexp(3) would run or refuse a
 * substitution, and takes no list of commands. */
#pragma once

#include "common/pool.h"

struct shell_word {
    /* Without its quotes. A leading $HOME is "~". Any other leading variable or substitution is
     * taken for the directory in which the command runs, as in "$(git rev-parse
     * --show-toplevel)/x".
     */
    const char *text;
    bool starts_command;
    char redirection; /* '<' or '>' if it is the file of one */
};

struct shell_line {
    LIST(struct shell_word) words;
    strings substitutions; /* the commands in $(...) and in backquotes */
};

struct shell_line shell_split(struct pool *pool, const char *command);
