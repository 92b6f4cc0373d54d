/* astbox snapshot: records what a command downloads, and looks after what was recorded. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/random.h"
#include "launcher/cli/cli.h"
#include "launcher/modules/snapshot/describe.h"
#include "launcher/report/snapshot.h"

struct request {
    struct invocation *invocation;
    struct error *err;
    int store;
    const char *const *operands; /* those after the verb, and then NULL */
};

static int record_run(struct invocation *invocation, struct profile *profile)
{
    return snapshot_record(profile, invocation->amend_data, &invocation->error);
}

static void say_outcome(const struct request *request, const char *verb,
                        const struct job_outcome *outcome)
{
    if (!option_given(request->invocation, OPTION_QUIET))
        say("%s '%s': %s, sha256:%s", verb, outcome->name,
            describe_amount(outcome->responses, outcome->bytes).text, outcome->digest.text);
}

static int perform_create(struct request *request)
{
    struct invocation *invocation = request->invocation;
    struct snapshot_run *run = snapshot_run_new(invocation->pool, &invocation->host, JOB_RECORD,
                                                request->operands[0], request->err);
    if (!run)
        return -1;
    run->job.quiet = option_given(invocation, OPTION_QUIET);
    invocation->amend_profile = record_run;
    invocation->amend_data = run;
    invocation->operands.items += 2;
    invocation->operands.count -= 2;
    int status = command_run.perform(invocation);
    if (status >= 0 && run->failed)
        *request->err = run->error;
    if (status < 0 || run->failed)
        return status < 0 ? -1 : fail_advise(request->err, "nothing was recorded");
    if (status != 0)
        return fail(request->err, "the run ended with status %d, so nothing was recorded", status);

    const strings *hosts = &run->result.notes[NOTE_HOST];
    if (hosts->count == 0)
        say("the command downloaded nothing; if it found its packages installed, remove them "
            "first");
    list_each(host, *hosts) {
        if (!run->job.quiet)
            say("recorded from %s", *host);
    }
    say_outcome(request, "stored", &run->result.outcome);
    return EXIT_YES;
}

static int perform_list(struct request *request)
{
    struct invocation *invocation = request->invocation;
    return output_report(invocation, describe_snapshots(request->store), render_snapshots);
}

static int perform_show(struct request *request)
{
    json_t *description = describe_snapshot(request->store, request->operands[0], request->err);
    return description ? output_report(request->invocation, description, render_snapshot) : -1;
}

static int perform_rm(struct request *request)
{
    for (const char *const *name = request->operands; *name; name++) {
        if (store_remove(request->store, *name, request->err) < 0)
            return -1;
    }
    return EXIT_YES;
}

/* NAME may be NULL, and STREAM -1. */
static int do_job(struct request *request, enum job_kind kind, const char *name, int stream,
                  struct job_result *result)
{
    struct pool *pool = request->invocation->pool;
    struct job *job = pool_alloc(pool, sizeof *job);
    struct helper server;
    if (name && store_check_name(name, request->err) < 0)
        return -1;
    job->kind = kind;
    (void)snprintf(job->name, sizeof job->name, "%s", name ? name : "");
    if (job_start(job, (int[]){request->store, stream}, stream < 0 ? 1 : 2, &server, request->err) <
        0)
        return -1;
    int done = job_finish(pool, &server, -1, result, request->err);
    store_remove_stale(request->store); /* what the job had open may have been removed meanwhile */
    return done;
}

static int perform_verify(struct request *request)
{
    struct job_result result = {0};
    strings *damage = &result.notes[NOTE_DAMAGED];
    if (do_job(request, JOB_VERIFY, request->operands[0], -1, &result) < 0) {
        if (request->err->kind == ERROR_INPUT)
            return -1;
        list_add(request->invocation->pool, *damage, request->err->text);
    }
    if (output_report(request->invocation, describe_check(request->operands[0], &result),
                      render_snapshot_check) < 0)
        return -1;
    return damage->count > 0 ? EXIT_NO : EXIT_YES;
}

static int export_to_device(struct request *request, const char *path, struct job_result *result)
{
    SCOPED_FD device = open(path, O_WRONLY | O_CLOEXEC);
    return device < 0 ? fail_input_errno(request->err, "cannot write %s", path)
                      : do_job(request, JOB_EXPORT, request->operands[0], device, result);
}

/* A file appears under its name only once it is whole. Where the filesystem allows, it has none
 * until then, so that no interruption leaves a part behind. */
static int export_to_file(struct request *request, const char *path, struct job_result *result)
{
    struct pool *pool = request->invocation->pool;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return export_to_device(request, path, result);

    char id[9];
    if (random_hex(id, sizeof id - 1, request->err) < 0)
        return -1;
    const char *draft = pool_format(pool, "%s.%s.part", path, id);
    SCOPED_FD file =
        open(path_parent(pool, path_join(pool, ".", path)), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    const char *nameless = file >= 0 ? pool_format(pool, "/proc/self/fd/%d", file) : NULL;
    if (!nameless && (file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0)
        return fail_input_errno(request->err, "cannot write %s", path);

    int done = do_job(request, JOB_EXPORT, request->operands[0], file, result);
    if (done == 0 &&
        (fsync(file) < 0 ||
         (nameless && linkat(AT_FDCWD, nameless, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) < 0) ||
         rename(draft, path) < 0))
        done = fail_errno(request->err, "cannot write %s", path);
    if (done < 0)
        (void)unlink(draft);
    return done;
}

static int perform_export(struct request *request)
{
    const char *path = request->operands[1];
    struct job_result result;
    if (streq(path, "-") && isatty(STDOUT_FILENO))
        return fail_input(request->err, "an archive is not for a terminal; name a file");
    if ((streq(path, "-")
             ? do_job(request, JOB_EXPORT, request->operands[0], STDOUT_FILENO, &result)
             : export_to_file(request, path, &result)) < 0)
        return -1;
    say_outcome(request, "exported", &result.outcome);
    return EXIT_YES;
}

static int perform_import(struct request *request)
{
    const char *path = request->operands[0];
    struct job_result result;
    SCOPED_FD file = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_input_errno(request->err, "cannot open %s", path);
    if (do_job(request, JOB_IMPORT, request->operands[1], file, &result) < 0)
        return fail_within(request->err, "cannot import %s", path);
    say_outcome(request, "imported", &result.outcome);
    return EXIT_YES;
}

static const struct verb {
    const char *name;
    int (*perform)(struct request *request);
    size_t least, most; /* operands */
    const char *usage;
} verbs[] = {
    {"create", perform_create, 2, SIZE_MAX, "NAME [OPTIONS] -- COMMAND..."},
    {"list", perform_list, 0, 0, "[--format json]"},
    {"show", perform_show, 1, 1, "NAME [--format json]"},
    {"verify", perform_verify, 1, 1, "NAME [--format json]"},
    {"export", perform_export, 2, 2, "NAME FILE"},
    {"import", perform_import, 1, 2, "FILE [NAME]"},
    {"rm", perform_rm, 1, SIZE_MAX, "NAME..."},
};

static int check_usage(struct invocation *invocation, const struct verb *verb)
{
    size_t count = invocation->operands.count - 1;
    for (int id = 0; id < OPTION_COUNT; id++) {
        bool is_taken = id == OPTION_FORMAT ? strstr(verb->usage, "--format") != NULL
                                            : id == OPTION_QUIET || verb->perform == perform_create;
        if (option_given(invocation, id) && !is_taken)
            return fail_input(&invocation->error, "snapshot %s has no option %s", verb->name,
                              invocation->options[id].items[0].origin);
    }
    if (count < verb->least || count > verb->most)
        return fail_input(&invocation->error, "write 'astbox snapshot %s %s'", verb->name,
                          verb->usage);
    return 0;
}

static int perform_snapshot(struct invocation *invocation)
{
    struct error *err = &invocation->error;
    const char *word = invocation->operands.count > 0 ? invocation->operands.items[0] : "";
    array_each(verb, verbs) {
        if (!streq(verb->name, word))
            continue;
        if (check_usage(invocation, verb) < 0)
            return -1;
        SCOPED_FD store = store_open(invocation->host.state, err);
        if (store < 0)
            return -1;
        store_remove_stale(store);
        return verb->perform(
            &(struct request){invocation, err, store, invocation->operands.items + 1});
    }
    return fail_input(err,
                      "snapshot needs create, list, show, verify, export, import or rm%s%.64s%s",
                      *word ? ", not '" : "", word, *word ? "'" : "");
}

const struct command command_snapshot = {
    .name = "snapshot",
    .perform = perform_snapshot,
    .groups = GROUP_PROFILE | GROUP_RUN | GROUP_FORMAT,
    .operands = "VERB...",
    .summary = "record a command's downloads, for runs with no network",
    .details =
        "Verbs:\n"
        "  create NAME [OPTIONS] -- COMMAND...  record what COMMAND downloads, or add to NAME\n"
        "  list                                 list the snapshots\n"
        "  show NAME                            print its hosts, settings and responses\n"
        "  verify NAME                          check every byte\n"
        "  export NAME FILE                     write it as one file; - is standard output\n"
        "  import FILE [NAME]                   read such a file; - is standard input\n"
        "  rm NAME...                           remove it\n"
        "\n"
        "Examples:\n"
        "  astbox snapshot create py -- pip download -d /tmp/w -r requirements.txt\n"
        "  astbox run --profile offline-eval --snapshot py -- pip install -r requirements.txt\n"
        "\n"
        "Exit status: 0 done; 1 the command failed, or the snapshot is damaged; 2 bad input.\n",
};
