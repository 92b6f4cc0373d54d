#include "programs/agent/arguments.h"

#include "common/path.h"
#include "common/text.h"
#include "programs/agent/scrub.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"

/* Whether the name of another program is still to come after WORD. */
static bool starts_another(const char *word)
{
    static const char *const names[] = {
        "npx",  "npm",  "pnpm",    "pnpx",   "yarn",   "bun", "bunx", "deno", "node", "uv",  "uvx",
        "pipx", "env",  "python*", "docker", "podman", "go",  "java", "mise", "nix",  "run", "dlx",
        "x",    "exec", "tool",    "poetry", "dotnet", "sh",  "bash", "zsh",  NULL,
    };
    return text_matches(path_name(word), names);
}

static bool takes_a_value(const char *word)
{
    static const char *const switches[] = {
        "--",     "-[imqy]", "-it",     "-jar",      "--yes",   "--rm",
        "--init", "--quiet", "--stdio", "--verbose", "--debug", NULL,
    };
    return *word == '-' && !strchr(word, '=') && !text_matches(word, switches);
}

/* A long flag has been judged by its name. One letter says little: -p may be a port or a password.
 */
static bool names_its_value(const char *flag)
{
    return takes_a_value(flag) && (strlen(flag) > 2 || (flag[1] && strchr("cdDehHuUv", flag[1])));
}

static bool has_password_attached(const char *word)
{
    static const char *const flags[] = {"-path*", "-port*", "-pro*", NULL};
    return starts_with(word, "-p") && word[2] && !strstr(word, SCRUB_PLACEHOLDER) &&
           !text_matches(word, flags);
}

static bool is_harmless(const char *word)
{
    enum {
        PORT_DIGITS = 5
    };
    static const char *const places[] = {"/*",   "~",    "~/*",   "./*",   "../*",      "${*",
                                         "$*/*", "@*/*", "*://*", "*.jar", "*.[jt]s",   "*.json",
                                         "*.py", "*.sh", "*.dll", "*.md",  "localhost", NULL};
    static const char *const commands[] = {
        "*mcp*", "serve", "server", "server-*", "*-server", "start",  "stdio", "sse",
        "http",  "lsp",   "proxy",  "gateway",  "check",    "format", "fmt",   "local",
        "all",   "init",  "latest", "*@latest", "default",  NULL,
    };
    size_t digits = strspn(word, DIGITS);
    bool is_port_or_version = digits <= PORT_DIGITS && !word[strspn(word, DIGITS ".:")];
    bool is_file_or_host = !word[strspn(word, LOWER DIGITS "._/-")] && strpbrk(word, "./");
    size_t name = strcspn(word, "=");
    bool is_assignment = word[name] && word[name + 1] && word[name + 1] != '=';
    return is_port_or_version || is_file_or_host || is_assignment || scrub_is_never_secret(word) ||
           strstr(word, SCRUB_PLACEHOLDER) || text_matches(word, places) ||
           text_matches(word, commands);
}

void arguments_keep_harmless(const char *program, json_t *arguments)
{
    bool awaits_program = !program || starts_another(program);
    const char *before = "";
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        const char *word = json_string_value(json_array_get(arguments, i));
        const char *replacement = NULL;
        if (!word) {
            before = "";
            continue;
        }
        if (*word == '-')
            replacement = has_password_attached(word) ? "-p" SCRUB_PLACEHOLDER : NULL;
        else if (awaits_program && !takes_a_value(before))
            awaits_program = starts_another(word);
        else if (!names_its_value(before) && !is_harmless(word))
            replacement = SCRUB_PLACEHOLDER;
        if (replacement && json_array_set_new(arguments, i, json_string(replacement)) < 0)
            out_of_memory();
        before = replacement ? replacement : word;
    }
}
