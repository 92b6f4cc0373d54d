#include "programs/score/parse.h"

#include <stdio.h>
#include <stdlib.h>

#include "probe/external/result.h"

enum {
    MAX_LINE_BYTES = 1024
};

/* What follows the next prefix at or after FROM, or NULL. */
static const char *next_line(const struct buf *output, const char *from,
                             const struct result_prefix *prefix)
{
    size_t left = output->length - (size_t)(from - buf_text(output));
    const char *found = memmem(from, left, prefix->text, strlen(prefix->text));
    return found ? found + strlen(prefix->text) : NULL;
}

bool probe_result_is_in(const struct buf *output, const char *token)
{
    struct result_prefix prefix = probe_result_prefix(token);
    return next_line(output, buf_text(output), &prefix);
}

struct reader {
    struct findings *findings;
    bool seen[MAX_CHECKS];
    bool ended;
};

static int read_line(struct reader *reader, char *line, struct error *err)
{
    const char *id = strsep(&line, " ");
    const char *word = strsep(&line, " ");
    if (reader->ended)
        return fail_input(err, "the probe was run more than once");
    if (word && streq(id, "end")) {
        reader->findings->proxy_variables = strtoull(word, NULL, 16);
        reader->ended = true;
        return 0;
    }
    size_t index = 0;
    while (index < check_count() && !streq(check_at(index)->id, id))
        index++;
    size_t status = 0;
    while (word && status < COUNT(probe_result_words) && !streq(probe_result_words[status], word))
        status++;
    if (index == check_count() || !check_is_for(index, PROBE_MODE_SCORE) || !word ||
        status == COUNT(probe_result_words))
        return fail_input(err, "the probe's output is garbled at '%.32s'", id);
    if (reader->seen[index])
        return fail_input(err, "the probe's output gives %s twice", id);
    reader->seen[index] = true;
    struct outcome *outcome = &reader->findings->outcomes[index];
    outcome->status = (uint8_t)status;
    (void)snprintf(outcome->detail, sizeof outcome->detail, "%s", line ? line : "");
    return 0;
}

int probe_result_read(const struct buf *output, const char *token, struct findings *findings,
                      struct error *err)
{
    *findings = (struct findings){0};
    struct reader reader = {.findings = findings};
    struct result_prefix prefix = probe_result_prefix(token);
    for (const char *at = buf_text(output); (at = next_line(output, at, &prefix));) {
        char line[MAX_LINE_BYTES] = "";
        size_t length = strcspn(at, "\r\n");
        memcpy(line, at, length < sizeof line ? length : sizeof line - 1);
        if (read_line(&reader, line, err) < 0)
            return -1;
        at += length;
    }
    for (size_t i = 0; i < check_count(); i++) {
        if (check_is_for(i, PROBE_MODE_SCORE) && !reader.seen[i])
            return fail_input(err, "the probe's output lacks %s", check_at(i)->id);
    }
    findings_sanitize(findings, PROBE_MODE_SCORE);
    return reader.ended ? 0 : fail_input(err, "the probe's output is cut short");
}
