#include "programs/calls/match.h"

#include <fnmatch.h>

#include "common/path.h"

static bool word_matches(const char *pattern, const char *word)
{
    return fnmatch(pattern, word, 0) == 0;
}

/* An option, or what may be the value of the option before it. */
static bool may_precede_subcommand(const char *const *argument)
{
    return argument[0][0] == '-' || (argument[-1][0] == '-' && !strchr(argument[-1], '='));
}

/* "git push" is to match `git -C app push`, and not `git stash push`. */
static bool arguments_match(const strings *words, const char *const *arguments)
{
    size_t next = 1;
    for (const char *const *at = arguments + !!*arguments; *at && next < words->count; at++) {
        if (word_matches(words->items[next], *at))
            next++;
        else if (next == 1 && words->items[1][0] != '-' && !may_precede_subcommand(at))
            return false;
    }
    return next == words->count;
}

static bool program_matches(const char *pattern, const char *program, const char *called)
{
    if (strchr(pattern, '/'))
        return word_matches(pattern, program);
    return word_matches(pattern, path_name(program)) ||
           (called && word_matches(pattern, path_name(called)));
}

bool command_matches(const strings *pattern, const char *program, const char *const *arguments)
{
    return program_matches(pattern->items[0], program, arguments[0]) &&
           arguments_match(pattern, arguments);
}
