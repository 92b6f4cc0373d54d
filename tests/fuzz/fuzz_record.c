/* A run's record, as `astbox audit` checks it and `astbox log` shows it. The input is also written
 * to a record as an event, which must come out sealed, and stay so only while no bit changes. */
#include <sodium.h>
#include <unistd.h>

#include "launcher/core/json.h"
#include "launcher/modules/audit/record.h"
#include "launcher/modules/audit/verify.h"
#include "launcher/report/timeline.h"
#include "tests/fuzz/fuzz.h"

static bool is_sealed(int file, const struct signing_key *key)
{
    struct audit audit = {.trusted = &key->public};
    require(lseek(file, 0, SEEK_SET) == 0 && audit_file(&audit, file) == 0);
    return audit.result == AUDIT_SEALED;
}

static void show(int file)
{
    SCOPED(reader_free) struct reader reader = {.fd = file};
    SCOPED(buf_free) struct buf shown = {0};
    require(lseek(file, 0, SEEK_SET) == 0);
    for (struct line line; reader_next(&reader, &line) > 0;) {
        SCOPED_JSON entry = line_parse(line);
        if (entry) {
            timeline_add(&shown, entry);
            line_format(&shown, entry);
        }
    }
    require(is_inert(&shown));
}

/* The input's first two bytes choose the bit. */
static void write_and_alter(struct input input, const struct signing_key *key)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD file = input_as_file("", 0);
    struct record record = {file, "record", .is_chained = true, .link = chain_start()};
    uint16_t bit = 0;
    input_next_message(&input, &bit, sizeof bit);
    const char *text = input_as_text(&pool, input.data, input.size);
    require(record_event(&record, &(struct event){EVENT_EXEC, .subject = text,
                                                  .arguments = (const char *[]){text, NULL}}));
    record_seal(&record, key);
    require(record.lines == 2 && is_sealed(file, key));
    show(file);

    uint8_t byte = 0;
    off_t at = (off_t)(bit / 8 % record.bytes);
    require(pread(file, &byte, 1, at) == 1);
    byte ^= 1U << bit % 8;
    require(pwrite(file, &byte, 1, at) == 1 && !is_sealed(file, key));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct signing_key key;
    static bool has_key;
    if (!has_key)
        require(sodium_init() >= 0 &&
                crypto_sign_ed25519_keypair(key.public.bytes, key.secret) == 0);
    has_key = true;

    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD file = input_as_file(data, size);
    require(!is_sealed(file, &key));
    show(file);
    (void)public_key_read(path_of_fd(&pool, file), &(struct public_key){0}, &(struct error){0});
    if (size > 0 && data[0] != '{') /* signing is slow, so what may be a record is spared it */
        write_and_alter((struct input){data, size}, &key);
    return 0;
}
