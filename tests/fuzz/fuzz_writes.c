/* The write broker's judgement of a path, and of a text that is to land there. The parts of the
 * input are that path, relative to a project, and the text. */
#include <ctype.h>

#include "common/path.h"
#include "programs/writes/holds.h"
#include "tests/fuzz/fuzz.h"

#define PROJECT "/project"

static const struct write_rules rules = {
    .trees = {(const char *[]){PROJECT}, 1},
    .projects = {(const char *[]){PROJECT}, 1},
    .guards = {(struct write_guard[]){{PROJECT "/tools/watch", .why = "git runs it"}}, 1},
    .checkout_guards = {(const char *[]){".githooks"}, 1},
    .program_dirs = {(struct program_dir[]){{PROJECT "/bin", {(const char *[]){"ls"}, 1}}}, 1},
};

static const char *in_upper_case(struct pool *pool, const char *path)
{
    char *upper = pool_copy(pool, path);
    for (char *letter = upper + strlen(PROJECT); *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return upper;
}

static bool must_be_guarded(const char *path)
{
    static const char *const ends[] = {"/.git", "/.git/config", "/.git/hooks/pre-commit"};
    array_each(end, ends) {
        if (ends_with(path, *end))
            return true;
    }
    return path_within(path, PROJECT "/.vscode") || streq(path, PROJECT "/tools/watch") ||
           path_within(path, PROJECT "/.githooks") || streq(path, PROJECT "/bin/ls");
}

/* What lands by itself must lead git nowhere outside the project, and have it run nothing. */
static void check_landing(struct pool *pool, const struct write_broker *broker, enum check check,
                          const struct buf *text)
{
    git_settings settings = {0};
    list_each(target, broker->pointers->targets)
        require(path_within(*target, PROJECT) && path_is_plain(*target));
    if (check == CHECK_DOT_GIT && text->length > 0)
        require(broker->pointers->targets.count > 0);
    if (check == CHECK_CONFIG)
        require(git_config_parse(pool, buf_text(text), text->length, &settings) &&
                !git_config_get(&settings, "core.fsmonitor") &&
                !git_config_get(&settings, "core.hookspath") &&
                !git_config_get(&settings, "include.path"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf text = {0};
    struct input rest = {data, size};
    struct input name = input_next_part(&rest);
    const char *path =
        pool_format(&pool, PROJECT "/%s", input_as_text(&pool, name.data, name.size));
    if (!path_is_plain(path) || strlen(path) >= PATH_MAX)
        return 0;
    buf_add_n(&text, rest.data, rest.size);

    struct pointers pointers = {0};
    struct write_broker broker = {
        .request.host = scratch_dir(), .rules = &rules, .pointers = &pointers};
    policy_open(&broker.policy, &rules, scratch_dir());
    struct ruling ruling = policy_judge(&broker.policy, path, S_IFREG, NULL);
    require(!ruling.protection || policy_judge(&broker.policy, path, S_IFLNK, NULL).protection);
    if (must_be_guarded(path))
        require(ruling.protection &&
                policy_judge(&broker.policy, in_upper_case(&pool, path), S_IFREG, NULL).protection);
    if (ruling.check && checks_pass(&broker, &ruling, path, &text))
        check_landing(&pool, &broker, ruling.check, &text);
    pool_free(&broker.policy.pool);
    pool_free(&pointers.pool);
    return 0;
}
