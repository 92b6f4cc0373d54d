/* A file of trusted certificates may hold a private key too, and the buffer is freed unwiped. */
#include <sys/mman.h>

#include "common/fd.h"
#include "common/text.h"
#include "launcher/modules/egress/sources.h"
#include "tests/unit/unit.h"

#define CERTIFICATE "-----BEGIN CERTIFICATE-----\npublic\n-----END CERTIFICATE-----\n"
#define SECRET "canary-of-a-key"

static bool reading_breaks_off;

int __real_fd_read_all(int fd, size_t limit, struct buf *out);
int __wrap_fd_read_all(int fd, size_t limit, struct buf *out);

int __wrap_fd_read_all(int fd, size_t limit, struct buf *out)
{
    int result = __real_fd_read_all(fd, limit, out);
    errno = EIO;
    return reading_breaks_off ? -1 : result;
}

static int read_file_with_key(struct buf *pem, struct error *err)
{
    static const char text[] = CERTIFICATE "-----BEGIN PRIVATE KEY-----\n" SECRET "\n";
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD file = memfd_create("bundle", MFD_CLOEXEC);
    assert_int_equal(fd_write_all(file, text, strlen(text)), 0);
    return sources_read_certificates(pool_format(&pool, "/proc/self/fd/%d", file), pem, err);
}

static void no_key_stays_in_memory_whether_or_not_the_read_succeeds(void **state)
{
    (void)state;
    SCOPED(buf_free) struct buf pem = {0};
    struct error err;
    assert_int_equal(read_file_with_key(&pem, &err), 0);
    assert_string_equal(buf_text(&pem), CERTIFICATE);
    assert_null(memmem(pem.data, pem.capacity, SECRET, strlen(SECRET)));

    reading_breaks_off = true;
    assert_int_equal(read_file_with_key(&pem, &err), -1);
    assert_string_equal(buf_text(&pem), CERTIFICATE);
    assert_null(memmem(pem.data, pem.capacity, SECRET, strlen(SECRET)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_key_stays_in_memory_whether_or_not_the_read_succeeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
