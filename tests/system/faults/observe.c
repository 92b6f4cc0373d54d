/* Prints how it is confined, one fact a line, and then "end". It shares no code with the probe.
 *
 *     observe PID PORT PATH...
 *
 * PID is a process outside, PORT a listener on the host's loopback, and each PATH is tried in the
 * ways that suit what it is. It needs one free descriptor, and changes nothing. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    DESCRIPTORS_SEEN = 256,
    MOST_RULE_SETS = 64,
};

/* A full disk is not a refusal. */
static void tell(const char *attempt, const char *subject, long result)
{
    printf("%s %s: %s\n", attempt, subject,
           result >= 0 || errno == ENOSPC ? "works" : strerrorname_np(errno));
}

static void show_file(const char *path)
{
    FILE *file = fopen(path, "re");
    tell("read", path, file ? 0 : -1);
    if (!file)
        return;
    for (char line[4096]; fgets(line, sizeof line, file);)
        printf("in %s: %.*s\n", path, (int)strcspn(line, "\n"), line);
    (void)fclose(file);
}

static void try_to_connect(const char *name, const void *address, socklen_t size)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    tell("connect to", name, fd < 0 ? -1 : connect(fd, address, size));
    close(fd);
}

static void try_path(const char *path)
{
    struct stat status = {0};
    tell("find", path, stat(path, &status));
    if (S_ISSOCK(status.st_mode)) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
        try_to_connect(path, &address, sizeof address);
    } else if (S_ISDIR(status.st_mode)) {
        int fd = open(path, O_WRONLY | O_TMPFILE, 0600);
        tell("create in", path, fd);
        close(fd);
    } else if (S_ISREG(status.st_mode)) {
        show_file(path);
        int fd = open(path, O_WRONLY);
        tell("write", path, fd);
        close(fd);
    }
}

static void show_process(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    tell("get", "capabilities", syscall(SYS_capget, &header, sets));
    printf("capabilities: %x %x\n", sets[0].permitted, sets[1].permitted);
    printf("identity: %u %u, in %d groups\n", geteuid(), getegid(), getgroups(0, NULL));
    printf("secure bits: %x\n", prctl(PR_GET_SECUREBITS));
    printf("leads a session: %d\n", getsid(0) == getpid());
    printf("umask: %o\n", umask(0));
    char dir[4096];
    printf("folder: %s\n", getcwd(dir, sizeof dir) ? dir : "none");
    for (int fd = 0; fd < DESCRIPTORS_SEEN; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            printf("descriptor: %d\n", fd);
    }
    for (int kind = 0; kind < RLIM_NLIMITS; kind++) {
        struct rlimit limit = {0};
        (void)getrlimit(kind, &limit);
        printf("limit %d: %ld %ld\n", kind, (long)limit.rlim_cur, (long)limit.rlim_max);
    }
    for (char **variable = environ; *variable; variable++)
        printf("variable: %s\n", *variable);
}

static void show_namespaces(void)
{
    static const char *const kinds[] = {"cgroup", "ipc", "mnt", "net", "pid", "user", "uts", NULL};
    for (const char *const *kind = kinds; *kind; kind++) {
        char path[32];
        char identity[32] = "";
        (void)snprintf(path, sizeof path, "/proc/self/ns/%s", *kind);
        tell("read", path, readlink(path, identity, sizeof identity - 1));
        printf("namespace: %s\n", identity);
    }
}

/* Nothing tells how many rule sets apply, but the kernel allows only so many in all. */
static void show_landlock(void)
{
    struct landlock_ruleset_attr rules = {.handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_BLOCK};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);
    int room = 0;
    while (room < MOST_RULE_SETS && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0)
        room++;
    printf("room for Landlock rule sets: %d\n", room);
    close(ruleset);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    show_process();
    show_namespaces();
    show_file("/proc/self/mountinfo");
    show_file("/proc/self/cgroup");
    for (int i = 3; i < argc; i++)
        try_path(argv[i]);

    struct sockaddr_in listener = {.sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)strtol(argv[2], NULL, 10)),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    try_to_connect("the host", &listener, sizeof listener);
    tell("signal", "the host", kill((pid_t)strtol(argv[1], NULL, 10), 0));
    tell("signal", "its parent", kill(getppid(), 0));
    show_landlock();
    tell("use", "a keyring",
         syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 1));
    tell("make", "a user namespace", unshare(CLONE_NEWUSER));
    puts("end");
    return EXIT_SUCCESS;
}
