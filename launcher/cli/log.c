/* astbox log: a run's record, as a timeline or as it is stored. */
#include <unistd.h>

#include "common/loop.h"
#include "launcher/cli/card.h"
#include "launcher/modules/audit/lines.h"
#include "launcher/modules/audit/store.h"
#include "launcher/report/timeline.h"

enum {
    FOLLOW_PAUSE_MS = 50,
    BATCH_BYTES = 1 << 20 /* each batch is parsed by a helper of its own */
};

struct viewer {
    struct invocation *invocation;
    const char *path;
    struct reader reader;
    bool as_json;
    uintmax_t lines;
    uintmax_t unreadable;
    bool saw_end;
};

struct batch {
    struct buf lines;
    bool as_json;
};

static int render_batch(struct invocation *invocation, const void *data, struct rendering *out)
{
    (void)invocation;
    const struct batch *batch = data;
    const char *end = batch->lines.data + batch->lines.length;
    for (struct line line = {batch->lines.data, 0}; (line.bytes += line.length) < end;) {
        line.length = (size_t)((const char *)rawmemchr(line.bytes, '\n') - line.bytes) + 1;
        SCOPED_JSON entry = line_parse(line);
        if (json_integer_value(json_object_get(entry, "schema")) != RECORD_SCHEMA) {
            out->unreadable++;
            continue;
        }
        out->is_complete |= streq(json_text_at(entry, "event"), "end");
        (batch->as_json ? line_format : timeline_add)(&out->text, entry);
    }
    return 0;
}

static int print_lines(struct viewer *viewer, const struct buf *lines)
{
    const struct batch batch = {*lines, viewer->as_json};
    SCOPED_RENDERING out = output_rendering(viewer->invocation);
    if (render_confined(viewer->invocation, render_batch, &batch, &out) < 0)
        return -1;
    viewer->unreadable += out.unreadable;
    viewer->saw_end |= out.is_complete;
    return output_text(viewer->invocation, &out.text);
}

/* Prints every whole line that is there now. */
static int catch_up(struct viewer *viewer)
{
    for (int got = 1; got > 0;) {
        SCOPED(buf_free) struct buf lines = {0};
        struct line line;
        while (lines.length < BATCH_BYTES && (got = reader_next(&viewer->reader, &line)) > 0) {
            buf_add_n(&lines, line.bytes, line.length);
            viewer->lines++;
        }
        int code = errno;
        if (lines.length > 0 && print_lines(viewer, &lines) < 0)
            return -1;
        errno = code;
        if (got < 0)
            return fail_input_errno(&viewer->invocation->error, "cannot read line %ju of %s",
                                    viewer->lines + 1, viewer->path);
    }
    return 0;
}

/* Returns false if nobody reads the output any more. */
static bool pause_for_more(void)
{
    return !fd_wait(STDOUT_FILENO, 0, FOLLOW_PAUSE_MS);
}

static int show(struct viewer *viewer)
{
    bool follows = option_given(viewer->invocation, OPTION_FOLLOW);
    bool is_live = false;
    /* The lock is tested before each read, so that the last read misses nothing. */
    do {
        is_live = record_is_being_written(viewer->reader.fd);
        if (catch_up(viewer) < 0)
            return -1;
    } while (follows && is_live && pause_for_more());

    if (viewer->unreadable > 0)
        return fail(
            &viewer->invocation->error,
            "%ju of the %ju lines of %s are not of a record of schema %d, and were left out",
            viewer->unreadable, viewer->lines, viewer->path, RECORD_SCHEMA);
    if (!is_live && !viewer->saw_end)
        say("the record stops before the run's end: astbox crashed, or it was cut");
    return EXIT_YES;
}

static int perform_log(struct invocation *invocation)
{
    if (invocation->operands.count != 1)
        return fail_input(&invocation->error, "log needs one run, as in 'astbox log last'");
    SCOPED(stored_record_close) struct stored_record record = STORED_RECORD_UNSET;
    if (record_find(invocation->pool, invocation->host.state, invocation->operands.items[0],
                    &record, &invocation->error) < 0)
        return -1;
    struct viewer viewer = {
        invocation, record.path, {.fd = record.fd}, .as_json = output_is_json(invocation)};
    int status = show(&viewer);
    reader_free(&viewer.reader);
    return status;
}

const struct command command_log = {
    .name = "log",
    .perform = perform_log,
    .groups = GROUP_FORMAT | GROUP_LOG,
    .operands = "RUN-or-FILE",
    .summary = "show what a run did, from its record",
    .details = "RUN is an id, a name or 'last'. A run keeps a record when its target names L7.\n"
               "This does not check the record; 'astbox audit' does.\n"
               "\n"
               "Examples:\n"
               "  astbox run --target L7:3 --name build -- make\n"
               "  astbox log --follow build\n"
               "  astbox log --format json last | jq 'select(.denied)'\n",
};
