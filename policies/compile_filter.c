/* Runs at build time, and turns system-call policies into BPF programs, so that a launch neither
 * loads libseccomp nor waits for it.
 *
 *     compile_filter ARCHITECTURE OUTPUT.c GROUPS NAME.filter...
 *
 * Each NAME.filter becomes `const struct sock_fprog filter_NAME`. Each of its lines is an action
 * and the groups that it applies to; the first is `default ACTION`. An action is `allow`,
 * `notify`, an errno, or `skip`, with which the call succeeds and does nothing.
 *
 * A refusal may have `watched` before it. There is then a second program, filter_NAME_watched,
 * which notifies instead, and the call is listed as watched_calls.h describes.
 *
 * Compiled with WITH_ORIGINALS, the output also has each program as it was before shorten.h, and a
 * table of the pairs, for the test that they agree. */
#include <fcntl.h>
#include <linux/filter.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "policies/shorten.h"

enum {
    MAX_POLICY_BYTES = 1 << 20,
    MAX_CONDITIONS = 6
};

struct group {
    const char *name;
    strings words;
};

struct compiler {
    struct pool *pool;
    uint32_t architecture;
    LIST(struct group) groups;
    bool notifies;         /* the program in hand is the watched form */
    strings watched_calls; /* as initialisers */
    struct buf pairs;      /* likewise */
    struct error *err;
};

typedef LIST(strings) word_lines;

/* The words of each line that has any, without comments. */
static int read_lines(struct compiler *compiler, const char *path, word_lines *lines)
{
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(AT_FDCWD, path, MAX_POLICY_BYTES, &text) < 0)
        return fail_errno(compiler->err, "cannot read %s", path);
    strings raw = text_split(compiler->pool, buf_text(&text), "\n");
    list_each(line, raw) {
        char *code = pool_copy_n(compiler->pool, *line, strcspn(*line, "#"));
        strings words = text_split(compiler->pool, code, " \t");
        if (words.count > 0)
            list_add(compiler->pool, *lines, words);
    }
    return 0;
}

static int read_groups(struct compiler *compiler, const char *path)
{
    word_lines lines = {0};
    if (read_lines(compiler, path, &lines) < 0)
        return -1;
    list_each(words, lines) {
        list_each(word, *words) {
            if (**word == '[') {
                char *name = pool_copy_n(compiler->pool, *word + 1, strcspn(*word + 1, "]"));
                list_add(compiler->pool, compiler->groups, (struct group){.name = name});
            } else if (compiler->groups.count == 0) {
                return fail(compiler->err, "%s: '%s' is in no group", path, *word);
            } else {
                struct group *current = &compiler->groups.items[compiler->groups.count - 1];
                list_add(compiler->pool, current->words, *word);
            }
        }
    }
    return 0;
}

static const struct group *find_group(const struct compiler *compiler, const char *name)
{
    list_each(group, compiler->groups) {
        if (streq(group->name, name))
            return group;
    }
    return NULL;
}

static int parse_value(struct compiler *compiler, const char *text, scmp_datum_t *value)
{
    const struct group *constants = find_group(compiler, "constants");
    const char *prefix = pool_format(compiler->pool, "%s=", text);
    for (size_t i = 0; constants && i < constants->words.count; i++) {
        if (starts_with(constants->words.items[i], prefix))
            text = constants->words.items[i] + strlen(prefix);
    }
    char *end = NULL;
    *value = strtoull(text, &end, 0);
    return *end || end == text ? fail(compiler->err, "unknown name '%s'", text) : 0;
}

static int parse_condition(struct compiler *compiler, const char *text, struct scmp_arg_cmp *out)
{
    strings parts = text_split(compiler->pool, text, "&=>");
    bool masked = strchr(text, '&');
    if (parts.count != (masked ? 3 : 2) || !starts_with(text, "arg") || strlen(parts.items[0]) != 4)
        return fail(compiler->err, "malformed condition '%s'", text);
    *out = (struct scmp_arg_cmp){
        .arg = (unsigned)(text[3] - '0'),
        .op = masked              ? SCMP_CMP_MASKED_EQ
              : strchr(text, '>') ? SCMP_CMP_GT
                                  : SCMP_CMP_EQ,
    };
    if (parse_value(compiler, parts.items[1], &out->datum_a) < 0)
        return -1;
    return masked ? parse_value(compiler, parts.items[2], &out->datum_b) : 0;
}

static int parse_action(struct compiler *compiler, const char *text, uint32_t *action)
{
    enum {
        LAST_ERRNO = 200
    };
    *action = streq(text, "notify") ? SCMP_ACT_NOTIFY
              : streq(text, "skip") ? SCMP_ACT_ERRNO(0)
                                    : SCMP_ACT_ALLOW;
    for (unsigned code = 1; code <= LAST_ERRNO; code++) {
        const char *name = strerrorname_np((int)code);
        if (name && streq(name, text))
            *action = SCMP_ACT_ERRNO(code);
    }
    if (*action == SCMP_ACT_ALLOW && !streq(text, "allow"))
        return fail(compiler->err, "unknown action '%s'", text);
    return 0;
}

static int add_rule(struct compiler *compiler, scmp_filter_ctx filter, uint32_t action,
                    const char *rule)
{
    bool optional = rule[0] == '?';
    strings parts = text_split(compiler->pool, rule + optional, ":");
    if (parts.count == 0 || parts.count > MAX_CONDITIONS + 1)
        return fail(compiler->err, "malformed rule '%s'", rule);
    int call = seccomp_syscall_resolve_name(parts.items[0]);
    if (call == __NR_SCMP_ERROR) {
        scmp_datum_t number = 0;
        if (parse_value(compiler, parts.items[0], &number) < 0)
            return optional ? 0 : -1;
        call = (int)number;
    }

    struct scmp_arg_cmp conditions[MAX_CONDITIONS];
    for (size_t i = 1; i < parts.count; i++) {
        if (parse_condition(compiler, parts.items[i], &conditions[i - 1]) < 0)
            return -1;
    }
    errno = -seccomp_rule_add_array(filter, action, call, (unsigned)parts.count - 1, conditions);
    return errno ? fail_errno(compiler->err, "cannot add the rule '%s'", rule) : 0;
}

static void list_watched(struct compiler *compiler, const struct group *group, const char *code)
{
    list_each(rule, group->words) {
        const char *name = pool_copy_n(compiler->pool, *rule, strcspn(*rule, ":"));
        int number = seccomp_syscall_resolve_name_arch(compiler->architecture, name);
        if (number >= 0)
            strings_add_once(compiler->pool, &compiler->watched_calls,
                             pool_format(compiler->pool, "{%d, %s, \"%s\", \"%s\"}", number, code,
                                         name, group->name));
    }
}

static bool is_watched(const strings *words)
{
    return words->count > 1 && streq(words->items[0], "watched");
}

static int add_line(struct compiler *compiler, scmp_filter_ctx filter, const strings *words)
{
    size_t first = is_watched(words);
    bool notifies = is_watched(words) && compiler->notifies;
    uint32_t action = 0;
    if (parse_action(compiler, notifies ? "notify" : words->items[first], &action) < 0)
        return -1;
    for (size_t i = first + 1; i < words->count; i++) {
        const struct group *group = find_group(compiler, words->items[i]);
        if (!group)
            return fail(compiler->err, "unknown group '%s'", words->items[i]);
        if (notifies)
            list_watched(compiler, group, words->items[first]);
        list_each(rule, group->words) {
            if (add_rule(compiler, filter, action, *rule) < 0)
                return -1;
        }
    }
    return 0;
}

static int configure(struct compiler *compiler, scmp_filter_ctx filter)
{
    enum {
        BINARY_TREE = 2
    };
    /* A call through a foreign ABI has other numbers, which no rule here would recognise. */
    errno = -seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    if (!errno)
        errno = -seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_TREE);
    if (!errno && compiler->architecture != seccomp_arch_native()) {
        errno = -seccomp_arch_remove(filter, SCMP_ARCH_NATIVE);
        if (!errno)
            errno = -seccomp_arch_add(filter, compiler->architecture);
    }
    return errno ? fail_errno(compiler->err, "cannot configure libseccomp") : 0;
}

static void add_program(struct buf *source, const char *name, bpf_steps steps)
{
    buf_format(source, "static const struct sock_filter %s[] = {\n", name);
    list_each(step, steps)
        buf_format(source, "    {%#x, %u, %u, %#x},\n", step->code, step->jt, step->jf, step->k);
    buf_format(source, "};\nconst struct sock_fprog filter_%s = {%zu, (void *)%s};\n", name,
               steps.count, name);
}

static int emit(struct compiler *compiler, scmp_filter_ctx filter, const char *name,
                struct buf *source)
{
    SCOPED_FD program = memfd_create("filter", MFD_CLOEXEC);
    if (program < 0 || seccomp_export_bpf(filter, program) < 0 || lseek(program, 0, SEEK_SET) < 0)
        return fail(compiler->err, "cannot export the program");

    bpf_steps steps = {0};
    for (struct sock_filter step; read(program, &step, sizeof step) == sizeof step;)
        list_add(compiler->pool, steps, step);
    buf_add(source, "#ifdef WITH_ORIGINALS\n");
    add_program(source, pool_format(compiler->pool, "original_%s", name), steps);
    buf_add(source, "#endif\n");
    buf_format(&compiler->pairs, "    {&filter_original_%s, &filter_%s},\n", name, name);
    add_program(source, name, filter_shorten(compiler->pool, steps));
    return 0;
}

static void release(scmp_filter_ctx *filter)
{
    seccomp_release(*filter);
}

static int compile(struct compiler *compiler, const char *path, struct buf *source)
{
    word_lines lines = {0};
    uint32_t otherwise = 0;
    if (read_lines(compiler, path, &lines) < 0)
        return -1;
    if (lines.count == 0 || lines.items[0].count != 2 || !streq(lines.items[0].items[0], "default"))
        return fail(compiler->err, "the first line must be 'default ACTION'");
    if (parse_action(compiler, lines.items[0].items[1], &otherwise) < 0)
        return -1;

    SCOPED(release) scmp_filter_ctx filter = seccomp_init(otherwise);
    if (configure(compiler, filter) < 0)
        return -1;
    bool has_watched = false;
    for (size_t i = 1; i < lines.count; i++) {
        has_watched |= is_watched(&lines.items[i]);
        if (add_line(compiler, filter, &lines.items[i]) < 0)
            return -1;
    }
    const char *file = path_name(path);
    const char *name = pool_format(compiler->pool, "%.*s%s", (int)strcspn(file, "."), file,
                                   compiler->notifies ? "_watched" : "");
    return compiler->notifies && !has_watched ? 0 : emit(compiler, filter, name, source);
}

static void emit_watched_calls(const struct compiler *compiler, struct buf *source)
{
    if (compiler->watched_calls.count == 0)
        return;
    buf_add(source, "#include <errno.h>\n#include \"policies/watched_calls.h\"\n"
                    "const struct watched_call watched_calls[] = {\n");
    list_each(call, compiler->watched_calls)
        buf_format(source, "    %s,\n", *call);
    buf_add(source, "    {0},\n};\n");
}

static int compile_all(struct compiler *compiler, int argc, char **argv)
{
    if (argc < 5)
        return fail(compiler->err, "usage: compile_filter ARCHITECTURE OUTPUT GROUPS FILTER...");
    compiler->architecture = seccomp_arch_resolve_name(argv[1]);
    if (compiler->architecture == 0)
        return fail(compiler->err, "libseccomp does not know the architecture %s", argv[1]);
    if (read_groups(compiler, argv[3]) < 0)
        return -1;

    SCOPED(buf_free) struct buf source = {0};
    buf_add(&source, "#include <linux/filter.h>\n");
    for (int i = 4; i < argc; i++) {
        for (int form = 0; form < 2; form++) {
            compiler->notifies = form == 1;
            if (compile(compiler, argv[i], &source) < 0)
                return fail_within(compiler->err, "%s", argv[i]);
        }
    }
    emit_watched_calls(compiler, &source);
    buf_format(&source,
               "#ifdef WITH_ORIGINALS\nconst struct sock_fprog *const filter_pairs[][2] = {\n%s    "
               "{0},\n};\n#endif\n",
               buf_text(&compiler->pairs));
    buf_free(&compiler->pairs);
    (void)unlink(argv[2]);
    if (file_create(AT_FDCWD, argv[2], 0644, source.data, source.length) < 0)
        return fail_errno(compiler->err, "cannot write %s", argv[2]);
    return 0;
}

int main(int argc, char **argv)
{
    enum {
        API_WITH_NOTIFY = 5
    };
    /* Or libseccomp would ask the kernel of the machine that builds what it supports. */
    (void)seccomp_api_set(API_WITH_NOTIFY);
    SCOPED(pool_free) struct pool pool = {0};
    struct error err;
    if (compile_all(&(struct compiler){.pool = &pool, .err = &err}, argc, argv) == 0)
        return EXIT_SUCCESS;
    say("%s", err.text);
    return EXIT_FAILURE;
}
