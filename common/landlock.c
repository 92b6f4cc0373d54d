#include "common/landlock.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BIND_TCP = 1 << 0,
    CONNECT_TCP = 1 << 1,
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
    RULE_PATH_BENEATH = 1,
    ON_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX,
};

uint64_t landlock_file_rights(int abi)
{
    return ALL_OF_ABI_1 | (abi >= 2 ? REFER : 0) | (abi >= 3 ? TRUNCATE : 0) |
           (abi >= 5 ? IOCTL_DEV : 0) | (abi >= 9 ? RESOLVE_UNIX : 0);
}

int landlock_new_ruleset(int abi, uint64_t files, bool stops_tcp)
{
    const struct {
        uint64_t files, network, scopes;
    } handled = {
        .files = files,
        .network = abi >= 4 && stops_tcp ? BIND_TCP | CONNECT_TCP : 0,
        .scopes = abi >= 6 ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0,
    };
    return (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
}

int landlock_allow(int ruleset, int fd, uint64_t access)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    const struct __attribute__((packed)) {
        uint64_t allowed;
        int32_t fd;
    } rule = {S_ISDIR(status.st_mode) ? access : access & ON_FILES, fd};
    return (int)syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

int landlock_restrict(int ruleset)
{
    return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}

int landlock_abi(void)
{
    enum {
        ASK_FOR_VERSION = 1
    };
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_FOR_VERSION);
    /* A container's filter may answer with EPERM. */
    return abi >= 0 ? (int)abi : errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM ? 0 : -1;
}
