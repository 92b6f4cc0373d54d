#include "tests/unit/unit.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/core/json.h"
#include "launcher/modules/audit/record.h"
#include "launcher/modules/audit/store.h"
#include "launcher/modules/audit/verify.h"
#include "launcher/report/timeline.h"

#define SECOND INT64_C(1000000000)

struct fixture {
    struct pool pool;
    char dir[32];
    struct signing_key key;
    struct record record;
    unsigned records_made;
    struct error err;
};

static void begin(struct fixture *fixture)
{
    record_close(&fixture->record);
    const char *path = pool_format(&fixture->pool, "%s/%u", fixture->dir, fixture->records_made++);
    assert_int_equal(record_open(&fixture->record, path, true, &fixture->err), 0);
    record_add(&fixture->record, "start", json_pack("{ss}", "run", path_name(path)));
}

static int set_up(void **state)
{
    struct fixture *fixture = malloc(sizeof *fixture);
    *fixture = (struct fixture){.dir = "/tmp/astbox-test-XXXXXX", .record = RECORD_UNSET};
    *state = fixture;
    if (!mkdtemp(fixture->dir) || key_obtain(fixture->dir, &fixture->key, &fixture->err) < 0)
        return -1;
    begin(fixture);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    record_close(&fixture->record);
    int result = record_remove(fixture->dir, &fixture->err);
    pool_free(&fixture->pool);
    free(fixture);
    return result;
}

static const char *written(struct fixture *fixture)
{
    SCOPED(buf_free) struct buf text = {0};
    assert_int_equal(file_read(AT_FDCWD, fixture->record.path, SIZE_MAX, &text), 0);
    return pool_copy(&fixture->pool, text.data);
}

/* A sealed record of COUNT events, whose texts are any bytes at all. */
static const char *make_record(struct fixture *fixture, uint64_t *seed, unsigned count)
{
    begin(fixture);
    for (unsigned i = 0; i < count; i++) {
        char text[24] = "";
        for (size_t at = random_below(seed, sizeof text); at-- > 0;)
            text[at] = (char)(1 + random_below(seed, 255));
        const struct event event = {random_below(seed, EVENT_KIND_COUNT),
                                    random_below(seed, 2),
                                    event_clock(),
                                    .subject = text,
                                    .reason = text,
                                    .arguments = (const char *[]){text, text, NULL}};
        assert_true(record_event(&fixture->record, &event));
    }
    record_seal(&fixture->record, &fixture->key);
    record_close(&fixture->record);
    return written(fixture);
}

static enum audit_result audit_bytes(const struct fixture *fixture, const char *bytes,
                                     size_t length)
{
    SCOPED_FD fd = memfd_create("record", MFD_CLOEXEC);
    struct audit audit = {.trusted = &fixture->key.public};
    assert_int_equal(pwrite(fd, bytes, length, 0), length);
    assert_int_equal(audit_file(&audit, fd), 0);
    return audit.result;
}

static void alter_bytes(struct buf *out, uint64_t *seed, const char *text)
{
    size_t length = strlen(text);
    size_t at = random_below(seed, (unsigned)length + 1);
    size_t dropped = random_below(seed, 2) ? random_below(seed, 3) : random_below(seed, 600);
    buf_add_n(out, text, at);
    for (unsigned added = random_below(seed, 3); added > 0; added--)
        buf_add_char(out, (char)(random_below(seed, 2) ? random_below(seed, 256)
                                                       : (unsigned)random_of(seed, " \n\r\t0aF")));
    buf_add(out, at + dropped < length ? text + at + dropped : "");
}

static void alter_lines(struct buf *out, uint64_t *seed, const char *text, const char *other)
{
    SCOPED(pool_free) struct pool pool = {0};
    strings lines = text_split(&pool, text, "\n");
    strings others = text_split(&pool, other, "\n");
    size_t first = random_below(seed, (unsigned)lines.count);
    size_t second = random_below(seed, (unsigned)lines.count);
    const char *line = lines.items[first];
    const char *replacements[] = {
        NULL,
        lines.items[second],
        pool_format(&pool, "%s\n%s", line, lines.items[second]),
        others.items[first],
    };
    lines.items[first] = random_of(seed, replacements);
    if (random_below(seed, 2)) /* which makes a copy a swap */
        lines.items[second] = line;
    list_each(each, lines) {
        if (*each)
            buf_format(out, "%s\n", *each);
    }
}

static void any_alteration_is_noticed(void **state)
{
    struct fixture *fixture = *state;
    uint64_t seed = 7;
    for (int records = 0; records < 50; records++) {
        unsigned count = random_below(&seed, 8);
        const char *text = make_record(fixture, &seed, count);
        const char *other = make_record(fixture, &seed, count);
        assert_int_equal(audit_bytes(fixture, text, strlen(text)), AUDIT_SEALED);
        for (int round = 0; round < PROPERTY_ROUNDS / 200; round++) {
            SCOPED(buf_free) struct buf altered = {0};
            if (random_below(&seed, 2))
                alter_bytes(&altered, &seed, text);
            else
                alter_lines(&altered, &seed, text, other);
            bool is_same = altered.length == strlen(text) && streq(buf_text(&altered), text);
            assert_int_equal(
                audit_bytes(fixture, buf_text(&altered), altered.length) == AUDIT_SEALED, is_same);
        }
    }
}

static void every_bit_counts_and_every_cut_is_unsealed(void **state)
{
    struct fixture *fixture = *state;
    char *text = pool_copy(&fixture->pool, make_record(fixture, &(uint64_t){1}, 1));
    size_t length = strlen(text);
    for (size_t at = 0; at < length; at++) {
        assert_int_equal(audit_bytes(fixture, text, at), AUDIT_UNSEALED);
        for (int bit = 0; bit < 8; bit++) {
            text[at] = (char)(text[at] ^ 1 << bit);
            assert_int_not_equal(audit_bytes(fixture, text, length), AUDIT_SEALED);
            text[at] = (char)(text[at] ^ 1 << bit);
        }
    }
}

static void a_forger_who_mends_the_chain_still_lacks_the_key(void **state)
{
    struct fixture *fixture = *state;
    struct signing_key forgers;
    assert_int_equal(unlink(path_join(&fixture->pool, fixture->dir, KEY_FILE)), 0);
    assert_int_equal(key_obtain(fixture->dir, &forgers, &fixture->err), 0);
    record_seal(&fixture->record, &forgers);
    assert_int_equal(audit_bytes(fixture, written(fixture), fixture->record.bytes),
                     AUDIT_UNKNOWN_KEY);

    begin(fixture);
    forgers.public = fixture->key.public;
    record_seal(&fixture->record, &forgers);
    assert_int_equal(audit_bytes(fixture, written(fixture), fixture->record.bytes), AUDIT_BROKEN);
}

static void any_text_stays_on_its_line_and_off_the_terminal(void **state)
{
    struct fixture *fixture = *state;
    const char *text = make_record(fixture, &(uint64_t){3}, 1000);
    for (const char *byte = text; *byte; byte++)
        assert_true(isprint((unsigned char)*byte) || *byte == '\n');
    strings lines = text_split(&fixture->pool, text, "\n");
    assert_int_equal(lines.count, 1002);
    list_each(line, lines) {
        SCOPED_JSON entry = line_parse((struct line){*line, strlen(*line)});
        SCOPED(buf_free) struct buf shown = {0};
        timeline_add(&shown, entry);
        for (size_t at = 0; at < shown.length; at++)
            assert_int_equal(iscntrl((unsigned char)shown.data[at]) != 0, at == shown.length - 1);
    }
}

static void a_flood_is_counted_and_hides_no_other_sort(void **state)
{
    struct fixture *fixture = *state;
    struct event event = {EVENT_LOOKUP, true, event_clock(), .subject = ""};
    json_int_t left_out = 0;
    for (int i = 0; i < 20000; i++) {
        event.subject = pool_format(&fixture->pool, "%d.example.com", i);
        left_out += !record_event(&fixture->record, &event);
    }
    assert_in_range(left_out, 18000, 19500);
    assert_true(record_event(&fixture->record,
                             &(struct event){EVENT_LOOKUP, false, event.at_ns, .subject = "a"}));
    assert_true(record_event(&fixture->record,
                             &(struct event){EVENT_EXEC, true, event.at_ns, .subject = "b"}));
    event.at_ns += 2 * SECOND;
    assert_true(record_event(&fixture->record, &event));

    record_sum_floods(&fixture->record);
    const char *last = strrchr(written(fixture), '\n');
    while (last[-1] != '\n')
        last--;
    SCOPED_JSON summary = line_parse((struct line){last, strlen(last)});
    assert_int_equal(json_integer_value(json_object_get(summary, "count")), left_out);
    assert_int_equal(json_array_size(json_object_get(summary, "subjects")), FLOOD_MAX_SUBJECTS);
    assert_in_range(fixture->record.bytes, 256 * 1024, 270 * 1024);
}

static void a_full_record_says_so_and_can_be_sealed(void **state)
{
    struct fixture *fixture = *state;
    assert_false(fixture->record.is_full);
    fixture->record.bytes = RECORD_MAX_BYTES - 1;
    record_add(&fixture->record, "end", json_object());
    assert_true(fixture->record.is_full);
    record_seal(&fixture->record, &fixture->key);
    assert_int_equal(audit_bytes(fixture, written(fixture), strlen(written(fixture))),
                     AUDIT_SEALED);
}

static void a_record_with_a_gap_is_never_sealed(void **state)
{
    struct fixture *fixture = *state;
    SCOPED_FD read_only = open(fixture->record.path, O_RDONLY | O_CLOEXEC);
    int writable = fixture->record.fd;
    fixture->record.fd = read_only;
    record_add(&fixture->record, "lost", json_object());
    assert_true(fixture->record.has_failed);
    fixture->record.fd = writable;
    record_seal(&fixture->record, &fixture->key);
    assert_int_equal(audit_bytes(fixture, written(fixture), strlen(written(fixture))),
                     AUDIT_UNSEALED);
}

#define WITH_DESK(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_DESK(any_alteration_is_noticed),
        WITH_DESK(every_bit_counts_and_every_cut_is_unsealed),
        WITH_DESK(a_forger_who_mends_the_chain_still_lacks_the_key),
        WITH_DESK(any_text_stays_on_its_line_and_off_the_terminal),
        WITH_DESK(a_flood_is_counted_and_hides_no_other_sort),
        WITH_DESK(a_full_record_says_so_and_can_be_sealed),
        WITH_DESK(a_record_with_a_gap_is_never_sealed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
