#include "programs/git/shell.h"

#include <ctype.h>

#include "programs/git/config.h"

#define BLANKS " \t"
#define OPERATORS ";&|()\n"
#define REDIRECTIONS "<>"

struct splitter {
    struct pool *pool;
    const char *next;
    struct shell_line line;
};

/* Takes what lies between the bracket or backquote that is next, and its match. */
static const char *take_enclosed(struct splitter *splitter, char closer)
{
    char opener = *splitter->next;
    const char *start = ++splitter->next;
    for (int depth = 1; *splitter->next; splitter->next++) {
        depth += *splitter->next == closer ? -1 : *splitter->next == opener;
        if (depth == 0)
            break;
    }
    const char *text = pool_copy_n(splitter->pool, start, (size_t)(splitter->next - start));
    splitter->next += *splitter->next != '\0';
    return text;
}

static const char *take_variable(struct splitter *splitter)
{
    if (*splitter->next == '{')
        return take_enclosed(splitter, '}');
    const char *start = splitter->next;
    while (isalnum((unsigned char)*splitter->next) || *splitter->next == '_')
        splitter->next++;
    if (splitter->next == start && *start && strchr("@*#?", *start))
        splitter->next++;
    return pool_copy_n(splitter->pool, start, (size_t)(splitter->next - start));
}

static void take_expansion(struct splitter *splitter, struct buf *word)
{
    bool is_home = false;
    bool is_backquoted = *splitter->next == '`';
    splitter->next += !is_backquoted;
    if (is_backquoted || *splitter->next == '(')
        list_add(splitter->pool, splitter->line.substitutions,
                 take_enclosed(splitter, is_backquoted ? '`' : ')'));
    else
        is_home = streq(take_variable(splitter), "HOME");
    if (word->length == 0 && splitter->next[*splitter->next == '"'] == '/')
        buf_add(word, is_home ? "~" : ".");
}

static const char *take_word(struct splitter *splitter)
{
    SCOPED(buf_free) struct buf word = {0};
    /* Git has replaced this by the time that the shell sees it. */
    if (starts_with(splitter->next, GIT_PREFIX_MARK)) {
        buf_add(&word, GIT_PREFIX_MARK);
        splitter->next += word.length;
    }
    char quote = '\0';
    while (*splitter->next && (quote || !strchr(BLANKS OPERATORS REDIRECTIONS, *splitter->next))) {
        char character = *splitter->next;
        if (quote != '\'' && (character == '$' || character == '`')) {
            take_expansion(splitter, &word);
            continue;
        }
        char following = *++splitter->next;
        if (character == quote) {
            quote = '\0';
        } else if (!quote && (character == '\'' || character == '"')) {
            quote = character;
        } else if (character == '\\' && following && quote != '\'' &&
                   (!quote || strchr("$`\"\\\n", following))) {
            buf_add_n(&word, splitter->next++, following != '\n');
        } else {
            buf_add_char(&word, character);
        }
    }
    return pool_copy(splitter->pool, buf_text(&word));
}

struct shell_line shell_split(struct pool *pool, const char *command)
{
    struct splitter splitter = {pool, command, {{0}, {0}}};
    struct shell_word word = {.starts_command = true};
    while (*(splitter.next += strspn(splitter.next, BLANKS))) {
        size_t digits = strspn(splitter.next, "0123456789");
        if (strspn(splitter.next + digits, REDIRECTIONS) > 0) {
            word.redirection = splitter.next[digits];
            splitter.next += digits + strspn(splitter.next + digits, REDIRECTIONS "&|");
        } else if (strchr(OPERATORS, *splitter.next)) {
            word = (struct shell_word){.starts_command = true};
            splitter.next++;
        } else {
            word.text = take_word(&splitter);
            list_add(pool, splitter.line.words, word);
            word = (struct shell_word){0};
        }
    }
    return splitter.line;
}
