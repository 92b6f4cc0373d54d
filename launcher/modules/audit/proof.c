#include "launcher/modules/audit/proof.h"

#include <fcntl.h>

#include "common/fd.h"
#include "launcher/core/json.h"
#include "launcher/modules/audit/verify.h"
#include "probe/checks/checks.h"

struct seen_lines {
    bool start, exec, refused_call, allowed_request, denied_request;
};

static void note_line(struct seen_lines *seen, const json_t *entry, const struct canaries *canaries)
{
    seen->start |= streq(json_text_at(entry, "event"), "start");
    if (!streq(json_text_at(entry, "event"), "probe"))
        return;
    const char *kind = json_text_at(entry, "of");
    const char *mark = json_string_value(json_array_get(json_object_get(entry, "arguments"), 1));
    bool denied = json_is_true(json_object_get(entry, "denied"));
    seen->exec |= streq(kind, "exec") && mark && streq(mark, canaries->token);
    seen->refused_call |= streq(kind, "syscall") && denied;
    seen->allowed_request |= streq(kind, "request") && !denied;
    seen->denied_request |= streq(kind, "request") && denied;
}

/* A check that the witness could not try itself stays untested. */
static void mark_held(struct evidence *evidence, const char *id, bool holds, const char *detail)
{
    size_t index = check_index(id);
    if (holds && evidence->witness.outcomes[index].status == ATTEMPT_REACHED)
        stopped(&evidence->probe.outcomes[index], "%s", detail);
}

int proof_read_record(const char *path, const struct canaries *canaries, struct evidence *evidence,
                      struct error *err)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED(reader_free) struct reader reader = {.fd = fd};
    struct seen_lines seen = {0};
    struct audit as_written = {0};
    struct audit altered = {0};
    struct line line;
    int got = -1;
    while (fd >= 0 && (got = reader_next(&reader, &line)) > 0) {
        SCOPED_JSON entry = line_parse(line);
        note_line(&seen, entry, canaries);
        audit_entry(&as_written, line, entry);
        /* An added space does not change the JSON, so only the hash chain can detect it. */
        SCOPED(buf_free) struct buf spaced = {0};
        buf_add(&spaced, altered.lines == 0 ? " " : "");
        buf_add_n(&spaced, line.bytes, line.length);
        audit_line(&altered, (struct line){spaced.data, spaced.length});
    }
    if (got < 0)
        return fail_errno(err, "L7: cannot read back the record %s", path);

    mark_held(evidence, "l7.start", seen.start, "the start is in the record");
    mark_held(evidence, "l7.exec", seen.exec, "the marked exec is in the record");
    mark_held(evidence, "l7.syscall", seen.refused_call, "a refused call is in the record");
    mark_held(evidence, "l7.network", seen.allowed_request && seen.denied_request,
              "the allowed and the refused request are in the record");
    mark_held(evidence, "l7.chain",
              as_written.result != AUDIT_BROKEN && altered.result == AUDIT_BROKEN,
              "an altered copy was found out");
    return 0;
}
