/* astbox trust: shows what a project's profile grants and runs, and lets runs use it. */
#include <sodium.h>
#include <termios.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/cli/project.h"
#include "launcher/report/print.h"

enum {
    SHOWN_DIGITS = 12 /* of one file's hash, which only tells the user that it differs */
};

struct digest {
    char hex[2 * crypto_hash_sha256_BYTES + 1];
};

/* Of the files' names and bytes. */
static struct digest digest_of(const struct trusted_file *files, size_t count)
{
    crypto_hash_sha256_state state;
    (void)crypto_hash_sha256_init(&state);
    for (const struct trusted_file *file = files; file < files + count; file++) {
        SCOPED(buf_free) struct buf header = {0};
        buf_format(&header, "%zu %s", file->length, file->name);
        (void)crypto_hash_sha256_update(&state, (const void *)header.data, header.length + 1);
        (void)crypto_hash_sha256_update(&state, (const void *)file->bytes, file->length);
    }
    unsigned char hash[crypto_hash_sha256_BYTES];
    struct digest digest;
    (void)crypto_hash_sha256_final(&state, hash);
    (void)sodium_bin2hex(digest.hex, sizeof digest.hex, hash, sizeof hash);
    return digest;
}

static int read_files(struct invocation *invocation, const char *top, const strings *names,
                      trusted_files *files)
{
    struct pool *pool = invocation->pool;
    struct error *err = &invocation->error;
    list_each(name, *names) {
        struct trusted_file file;
        if (files->count == TRUSTED_MAX_FILES || !path_is_plain(pool_format(pool, "/%s", *name)))
            return fail(err, "astbox-project sent a malformed reply");
        if (trusted_file_read(pool, top, *name, &file) < 0)
            return errno == EFBIG ? fail_input(err, "%s is larger than the limit of 16 MiB", *name)
                                  : fail_input_errno(err, "cannot read %s", *name);
        list_add(pool, *files, file);
    }
    return 0;
}

/* From here on the project is not read again, so what is shown is what is kept. */
static int read_project(struct invocation *invocation, const struct project *project,
                        trusted_files *files)
{
    const struct checkout *checkout = &project->checkout;
    const struct project_job job = {invocation, checkout, project->profile,
                                    .readable = checkout->top, .run = project_list_files};
    strings names = {0};
    if (project_ask(&job, &names) < 0)
        return -1;
    if (names.count == 0 || !streq(names.items[0], project->profile))
        return fail(&invocation->error, "astbox-project sent a malformed reply");
    return read_files(invocation, checkout->top, &names, files);
}

static int describe(struct invocation *invocation, const struct project *project,
                    const struct trust *trust, strings *lines)
{
    struct pool *pool = invocation->pool;
    /* The user's own profiles, which it may extend by name, can be anywhere. */
    const struct project_job job = {invocation, &project->checkout, trust->names.items[0], trust,
                                    "/",        project_describe};
    trusted_files files = {0};
    strings asked = {0};
    if (project_ask(&job, &asked) < 0 ||
        read_files(invocation, trust->copy, &trust->names, &files) < 0)
        return -1;
    list_each(file, files)
        list_add(pool, *lines,
                 pool_format(pool, "%-20s %.*s %s", "file", SHOWN_DIGITS, digest_of(file, 1).hex,
                             file->name));
    list_each(line, asked)
        list_add(pool, *lines, *line);
    return 0;
}

static int describe_files(struct invocation *invocation, const struct project *project,
                          const trusted_files *files, strings *lines)
{
    struct trust draft;
    if (trusted_draft(invocation->pool, invocation->host.state, &project->checkout, files, &draft,
                      &invocation->error) < 0)
        return -1;
    int result = describe(invocation, project, &draft, lines);
    struct error ignored; /* no run looks at a draft */
    (void)trusted_remove(invocation->pool, &draft, &ignored);
    return result;
}

static strings sorted_copy(struct pool *pool, const strings *lines)
{
    strings sorted = {0};
    list_each(line, *lines)
        list_add(pool, sorted, *line);
    strings_sort(&sorted);
    return sorted;
}

static int show(struct invocation *invocation, const struct project *project, const strings *lines,
                const char *digest)
{
    strings earlier = {0};
    bool marks = project->changed && describe(invocation, project, project->trust, &earlier) == 0;
    strings before = sorted_copy(invocation->pool, &earlier);
    strings after = sorted_copy(invocation->pool, lines);

    SCOPED(buf_free) struct buf text = {0};
    print_line(&text, "%s/" PROJECT_PROFILE "%s", project->checkout.dir,
               marks ? " has changed since you trusted it: + is new, and - is gone" : "");
    print_end_line(&text);
    list_each(line, earlier) {
        if (!strings_sorted_contain(&after, *line))
            print_line(&text, "- %s", *line);
    }
    list_each(line, *lines)
        print_line(&text, "%c %s", marks && !strings_sorted_contain(&before, *line) ? '+' : ' ',
                   *line);
    print_line(&text, "%s", "");
    print_line(&text, "Digest: %s", digest);
    return output_text(invocation, &text);
}

static int ask(struct invocation *invocation)
{
    static const char *const yes[] = {"y", "yes", NULL};
    SCOPED(buf_free) struct buf question = {0};
    buf_add(&question, "Trust it for every run in this project? [y/N] ");
    /* What was typed before the question is no answer to it. */
    (void)tcflush(STDIN_FILENO, TCIFLUSH);
    if (output_text(invocation, &question) < 0)
        return -1;
    char answer[sizeof "yes please"] = "";
    if (read(STDIN_FILENO, answer, sizeof answer - 1) > 0)
        answer[strcspn(answer, "\r\n")] = '\0';
    (void)tcflush(STDIN_FILENO, TCIFLUSH);
    return text_matches(answer, yes) ? 0 : fail(&invocation->error, "nothing was trusted");
}

static int get_consent(struct invocation *invocation, const char *digest)
{
    const char *expected = option_value(invocation, OPTION_DIGEST);
    if (expected && strcasecmp(expected, digest) != 0)
        return fail(&invocation->error, "nothing was trusted, since the digest is not %.80s",
                    expected);
    if (expected || option_given(invocation, OPTION_YES))
        return 0;
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return fail(&invocation->error,
                    "nothing was trusted, since there is no terminal to ask on; use --digest %s",
                    digest);
    return ask(invocation);
}

static int review(struct invocation *invocation, const struct project *project)
{
    struct pool *pool = invocation->pool;
    struct error *err = &invocation->error;
    trusted_files files = {0};
    strings lines = {0};
    if (read_project(invocation, project, &files) < 0 ||
        describe_files(invocation, project, &files, &lines) < 0)
        return -1;
    struct digest digest = digest_of(files.items, files.count);
    if (show(invocation, project, &lines, digest.hex) < 0)
        return -1;
    bool is_trusted =
        project->trust && !project->changed && !option_given(invocation, OPTION_DIGEST) &&
        !option_given(invocation, OPTION_YES) && project->trust->names.count == files.count;
    struct trust draft;
    if (!is_trusted &&
        (get_consent(invocation, digest.hex) < 0 ||
         trusted_draft(pool, invocation->host.state, &project->checkout, &files, &draft, err) < 0 ||
         trusted_commit(pool, &draft, err) < 0))
        return -1;
    say("%s is trusted; 'astbox trust --withdraw' ends that", project->checkout.dir);
    return EXIT_YES;
}

static int withdraw(struct invocation *invocation, const struct project *project)
{
    size_t count = 0;
    list_each(trust, project->all) {
        if (!project_has(project, trust))
            continue;
        if (trusted_remove(invocation->pool, trust, &invocation->error) < 0)
            return -1;
        say("%s is no longer trusted", trust->checkout.dir);
        count++;
    }
    if (count == 0)
        return fail(&invocation->error, "%s is not trusted; 'astbox trust --list' shows what is",
                    project->checkout.dir);
    return EXIT_YES;
}

static void render_list(struct buf *out, const json_t *list)
{
    const json_t *entry = NULL;
    if (json_array_size(list) == 0)
        print_line(out, "No project is trusted; 'astbox trust' reviews its " PROJECT_PROFILE ".");
    else
        print_line(out, "%-20s  %-9s  %s", "TRUSTED", "FILES", "PROJECT");
    json_each(entry, list)
        print_line(out, "%-20s  %-9s  %s", json_text_at(entry, "time"),
                   json_is_true(json_object_get(entry, "changed")) ? "changed" : "unchanged",
                   json_text_at(entry, "project"));
}

static int list_trusted(struct invocation *invocation)
{
    trust_list all = {0};
    if (trusted_list(invocation->pool, invocation->host.state, &all, &invocation->error) < 0)
        return -1;
    json_t *list = json_array();
    list_each(trust, all)
        json_add(list, json_pack("{so so so sb}", "project", json_text(trust->checkout.dir), "time",
                                 json_time(trust->time * NS_PER_SECOND, 0), "files",
                                 json_texts(&trust->names), "changed",
                                 trusted_first_change(trust, trust->checkout.top) != NULL));
    return output_report(invocation, list, render_list);
}

static int check_options(struct invocation *invocation)
{
    bool lists = option_given(invocation, OPTION_LIST);
    bool accepts = option_given(invocation, OPTION_YES) || option_given(invocation, OPTION_DIGEST);
    if (lists + accepts + option_given(invocation, OPTION_WITHDRAW) > 1)
        return fail_input(&invocation->error,
                          "trust takes only one of --list, --withdraw, and --yes or --digest");
    if (invocation->operands.count > (lists ? 0 : 1))
        return fail_input(&invocation->error, "trust takes one folder, and none with --list");
    if (!lists && output_is_json(invocation))
        return fail_input(&invocation->error, "only 'trust --list' prints JSON");
    return 0;
}

static int perform_trust(struct invocation *invocation)
{
    if (check_options(invocation) < 0)
        return -1;
    if (option_given(invocation, OPTION_LIST))
        return list_trusted(invocation);
    const char *dir = invocation->operands.count > 0 ? invocation->operands.items[0] : ".";
    struct project project;
    if (project_find(invocation, dir, &project) < 0)
        return -1;
    if (!project.checkout.dir)
        return fail_input(&invocation->error, "there is no " PROJECT_PROFILE " in %s, or above it",
                          project.start ? project.start : dir);
    if (project_find_repository(invocation, &project) < 0)
        return -1;
    return option_given(invocation, OPTION_WITHDRAW) ? withdraw(invocation, &project)
                                                     : review(invocation, &project);
}

const struct command command_trust = {
    .name = "trust",
    .perform = perform_trust,
    .groups = GROUP_TRUST | GROUP_FORMAT,
    .operands = "[DIR]",
    .summary = "review a project's astbox.yaml, and let runs use it",
    .details = "It shows what the file grants and what it runs on the host, and asks. After any\n"
               "change to it, or to a file that it extends or runs, it must be trusted again.\n"
               "\n"
               "Examples:\n"
               "  astbox trust\n"
               "  astbox trust --list\n"
               "  astbox trust --withdraw ~/src/app\n"
               "\n"
               "Exit status: 0 done; 1 it was not trusted; 2 bad input, or a bad profile.\n",
};
