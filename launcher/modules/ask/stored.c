#include "launcher/modules/ask/stored.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "launcher/core/state/state.h"

#define QUESTIONS_FILE "questions"
#define QUESTIONS_FORMAT "astbox questions 1"
#define APPROVALS_FORMAT "astbox approvals 1"
#define NO_REASON "-" /* an empty field would end the list */

enum {
    FIELDS_PER_QUESTION = 5,
    MAX_TEXT_BYTES = 1024 * 1024,
};

const char *const question_kind_names[QUESTION_KIND_COUNT] = {"host", "write"};

static const char *const answer_names[] = {
    [ASK_PENDING] = "none", [ASK_NO] = "no",         [ASK_ONCE] = "once",
    [ASK_RUN] = "run",      [ASK_ALWAYS] = "always",
};

enum ask_answer answer_parse(const char *word)
{
    enum ask_answer answer = ASK_ALWAYS;
    while (answer > ASK_PENDING && !streq(word, answer_names[answer]))
        answer--;
    return answer;
}

const char *answer_name(enum ask_answer answer)
{
    return answer_names[answer];
}

int questions_write(int run_dir, const listed_questions *questions)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings fields = {0};
    list_each(question, *questions) {
        list_add(&pool, fields, question->number);
        list_add(&pool, fields, question->kind);
        list_add(&pool, fields, question->subject);
        list_add(&pool, fields, question->reason ? question->reason : NO_REASON);
        list_add(&pool, fields, question->is_waiting ? "waiting" : "expired");
    }
    return fields_write(run_dir, QUESTIONS_FILE, QUESTIONS_FORMAT, (const strings *[]){&fields}, 1);
}

listed_questions questions_read(struct pool *pool, const char *run_dir)
{
    strings fields = {0};
    listed_questions questions = {0};
    if (fields_read(pool, AT_FDCWD, path_join(pool, run_dir, QUESTIONS_FILE), QUESTIONS_FORMAT,
                    (strings *[]){&fields}, 1) < 0)
        return questions;
    for (size_t i = 0; i + FIELDS_PER_QUESTION <= fields.count; i += FIELDS_PER_QUESTION) {
        const char **field = &fields.items[i];
        list_add(pool, questions,
                 {field[0], field[1], field[2], streq(field[3], NO_REASON) ? NULL : field[3],
                  streq(field[4], "waiting")});
    }
    return questions;
}

static const char *text_name(struct pool *pool, const char *number)
{
    return pool_format(pool, "question-%s", number);
}

int question_write_text(int run_dir, const char *number, const struct buf *text)
{
    SCOPED(pool_free) struct pool pool = {0};
    return file_create(run_dir, text_name(&pool, number), 0600, buf_text(text), text->length);
}

void question_remove_text(int run_dir, const char *number)
{
    SCOPED(pool_free) struct pool pool = {0};
    (void)unlinkat(run_dir, text_name(&pool, number), 0);
}

const char *question_read_text(struct pool *pool, const char *run_dir, const char *number)
{
    SCOPED(buf_free) struct buf text = {0};
    const char *path = path_join(pool, run_dir, text_name(pool, number));
    return file_read(AT_FDCWD, path, MAX_TEXT_BYTES, &text) < 0 ? NULL
                                                                : pool_copy(pool, buf_text(&text));
}

static const char *approvals_path(struct pool *pool, const char *state, const char *workspace)
{
    return state_file_for(pool, path_join(pool, state, "approvals"), workspace);
}

/* The file names its workspace, so that two whose keys collide share nothing. */
int approvals_read(struct pool *pool, const char *state, const char *workspace,
                   struct approvals *approvals, struct error *err)
{
    const char *path = approvals_path(pool, state, workspace);
    strings owner = {0};
    strings *const lists[] = {&owner, &approvals->subjects[QUESTION_HOST],
                              &approvals->subjects[QUESTION_WRITE]};
    *approvals = (struct approvals){0};
    if (fields_read(pool, AT_FDCWD, path, APPROVALS_FORMAT, lists, COUNT(lists)) < 0 &&
        errno != ENOENT) {
        error_set(err, ERROR_FAILED, errno, "cannot read the approvals in %s", path);
        return fail_advise(err, "'astbox approve --forget' removes them");
    }
    if (!strings_contain(&owner, workspace))
        *approvals = (struct approvals){0};
    return 0;
}

int approvals_add(const char *state, const char *workspace, enum question_kind kind,
                  const char *subject, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = approvals_path(&pool, state, workspace);
    const char *dir = path_parent(&pool, path);
    SCOPED_FD lock = state_make_dirs(dir) < 0 ? -1 : open(dir, O_RDONLY | O_CLOEXEC);
    struct approvals approvals;
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return fail_errno(err, "cannot write in %s", dir);
    if (approvals_read(&pool, state, workspace, &approvals, err) < 0)
        return -1;
    strings_add_once(&pool, &approvals.subjects[kind], subject);
    const strings *lists[] = {&(strings){&workspace, 1}, &approvals.subjects[QUESTION_HOST],
                              &approvals.subjects[QUESTION_WRITE]};
    if (fields_write(AT_FDCWD, path, APPROVALS_FORMAT, lists, COUNT(lists)) < 0)
        return fail_errno(err, "cannot write %s", path);
    return 0;
}

int approvals_forget(const char *state, const char *workspace, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    const char *path = approvals_path(&pool, state, workspace);
    return unlink(path) < 0 && errno != ENOENT ? fail_errno(err, "cannot remove %s", path) : 0;
}
