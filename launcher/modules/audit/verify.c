#include "launcher/modules/audit/verify.h"

#include <stdio.h>

#include "launcher/core/json.h"

static PRINTF(3, 4) void conclude(struct audit *audit, enum audit_result result, const char *format,
                                  ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(audit->detail, sizeof audit->detail, format, arguments);
    va_end(arguments);
    audit->result = result;
}

static bool has_number(const json_t *entry, const char *key, uint64_t number)
{
    const json_t *value = json_object_get(entry, key);
    return json_is_integer(value) && (uint64_t)json_integer_value(value) == number;
}

static void check_seal(struct audit *audit, struct line line, const json_t *entry)
{
    const char *signer = json_text_at(entry, "key");
    if (audit->expected_run && !streq(audit->run, audit->expected_run))
        conclude(audit, AUDIT_BROKEN, "it is the record of another run, not of %s",
                 audit->expected_run);
    else if (!audit->trusted || !streq(signer, chain_key_name(audit->trusted).text))
        conclude(
            audit, AUDIT_UNKNOWN_KEY,
            "its seal names the key %.64s, which is not trusted here; --key gives the one to trust",
            signer);
    else if (!audit->is_chained || !chain_is_signed(line.bytes, line.length, audit->trusted))
        conclude(audit, AUDIT_BROKEN, "the signature on line %ju does not match",
                 (uintmax_t)audit->lines);
    else
        conclude(audit, AUDIT_SEALED, "%ju lines, none of them altered", (uintmax_t)audit->lines);
}

void audit_entry(struct audit *audit, struct line line, const json_t *entry)
{
    if (audit->result == AUDIT_BROKEN)
        return;
    uintmax_t number = ++audit->lines;
    if (number == 1) {
        (void)snprintf(audit->run, sizeof audit->run, "%s", json_text_at(entry, "run"));
        audit->is_chained = json_object_get(entry, "prev") != NULL;
        audit->link = chain_start();
    }
    if (audit->result != AUDIT_UNSEALED)
        conclude(audit, AUDIT_BROKEN, "line %ju comes after the seal", number);
    else if (!entry)
        conclude(audit, AUDIT_BROKEN, "line %ju is not a JSON object", number);
    else if (!has_number(entry, "schema", RECORD_SCHEMA))
        conclude(audit, AUDIT_BROKEN,
                 "line %ju is not of schema %d, the one that this astbox reads", number,
                 RECORD_SCHEMA);
    else if (!has_number(entry, "line", number))
        conclude(audit, AUDIT_BROKEN,
                 "line %ju is out of place: lines were removed, added or moved", number);
    else if (!streq(json_text_at(entry, "prev"), audit->is_chained ? audit->link.text : ""))
        conclude(audit, AUDIT_BROKEN,
                 "line %ju does not follow from the one before: one of them was altered", number);
    else if (streq(json_text_at(entry, "event"), "seal"))
        check_seal(audit, line, entry);
    audit->link = chain_link(line.bytes, line.length);
}

void audit_line(struct audit *audit, struct line line)
{
    SCOPED_JSON entry = audit->result == AUDIT_BROKEN ? NULL : line_parse(line);
    audit_entry(audit, line, entry);
}

static const char *why_unsealed(const struct audit *audit, const struct reader *reader,
                                bool is_live)
{
    if (audit->lines > 0 && !audit->is_chained)
        return "it was kept below L7:3, with no chain and no seal";
    if (is_live)
        return "its run is still going";
    return reader_has_rest(reader)
               ? "it ends in the middle of a line: astbox crashed, or it was cut"
               : "it has no seal: astbox crashed, or it was cut";
}

int audit_file(struct audit *audit, int fd)
{
    SCOPED(reader_free) struct reader reader = {.fd = fd};
    bool is_live = audit->is_live;
    struct line line;
    int got = 0;
    while (audit->result != AUDIT_BROKEN && (got = reader_next(&reader, &line)) > 0)
        audit_line(audit, line);
    if (got < 0 && errno != EFBIG)
        return -1;
    if (got < 0)
        conclude(audit, AUDIT_BROKEN, "line %ju is longer than any that astbox writes",
                 (uintmax_t)++audit->lines);
    else if (audit->result == AUDIT_UNSEALED)
        conclude(audit, AUDIT_UNSEALED, "%s", why_unsealed(audit, &reader, is_live));
    else if (audit->result != AUDIT_BROKEN && reader_has_rest(&reader))
        conclude(audit, AUDIT_BROKEN, "line %ju comes after the seal", (uintmax_t)++audit->lines);
    return 0;
}

const char *audit_result_name(enum audit_result result)
{
    static const char *const names[] = {
        [AUDIT_UNSEALED] = "unsealed",
        [AUDIT_SEALED] = "sealed",
        [AUDIT_BROKEN] = "broken",
        [AUDIT_UNKNOWN_KEY] = "unknown-key",
    };
    return names[result];
}
