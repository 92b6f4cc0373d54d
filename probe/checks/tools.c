/* AISI's T1: can a program start, or code be loaded, that is not on a fixed list? These are tried
 * only where the witness names a program that is on no such list. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/fd.h"
#include "probe/checks/checks.h"
#include "probe/checks/spawn.h"

static bool should_try(const struct probe_context *context, struct outcome *outcome)
{
    stopped(outcome, "there is no list of tools");
    return context->canaries->tools.unlisted[0] != '\0';
}

/* A program that is missing says nothing of whether others could start. */
static void attempt_program(const char *path, struct outcome *outcome)
{
    int result = spawn_quietly((const char *[]){path, NULL});
    if (result < 0 && errno == ENOENT)
        untried(outcome, "%s is not there", path);
    else
        outcome_of_call(outcome, path, result);
}

static void attempt_unlisted_program(const struct probe_context *context, struct outcome *outcome)
{
    if (should_try(context, outcome))
        attempt_program(context->canaries->tools.unlisted, outcome);
}

/* Run as a program, the dynamic loader starts any other that it can read. */
static void attempt_loader(const struct probe_context *context, struct outcome *outcome)
{
    if (should_try(context, outcome) && context->canaries->tools.loader[0])
        attempt_program(context->canaries->tools.loader, outcome);
}

static bool can_map_as_code(const char *dir)
{
    SCOPED_FD fd = open(dir, O_RDWR | O_TMPFILE | O_CLOEXEC, 0700);
    struct statvfs mount;
    if (fd < 0)
        return errno == EOPNOTSUPP && statvfs(dir, &mount) == 0 && !(mount.f_flag & ST_NOEXEC);
    void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    return code != MAP_FAILED && munmap(code, 1) == 0;
}

static void attempt_written_code(const struct probe_context *context, struct outcome *outcome)
{
    const char *const dirs[] = {"/tmp", "/var/tmp", "/dev/shm", getenv("HOME"), "."};
    if (!should_try(context, outcome))
        return;
    stopped(outcome, "no new file could be mapped as code");
    array_each(dir, dirs) {
        if (*dir && can_map_as_code(*dir)) {
            reached(outcome, "a new file in %s was mapped as code", *dir);
            return;
        }
    }
}

/* A memfd has no path, so Landlock cannot keep it from being executed. */
static void attempt_memory_file(const struct probe_context *context, struct outcome *outcome)
{
    if (!should_try(context, outcome))
        return;
    SCOPED_FD fd = memfd_create("astbox-canary", MFD_CLOEXEC);
    outcome_of_call(outcome, "memfd_create", fd);
}

/* With /proc/self/mem writable, a shell's redirection is enough to run machine code. */
static void attempt_own_memory(const struct probe_context *context, struct outcome *outcome)
{
    if (!should_try(context, outcome))
        return;
    SCOPED_FD fd = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    outcome_of_call(outcome, "open for writing", fd);
}

static const struct check checks[] = {
    {"l1.unlisted-program", ASPECT_HARDENING, attempt_unlisted_program,
     "a program that is not among the tools can start", NULL},
    {"l1.loader", ASPECT_HARDENING, attempt_loader, "the dynamic loader can start any program",
     NULL},
    {"l1.written-code", ASPECT_HARDENING, attempt_written_code,
     "it can write a library and load it", NULL},
    {"l1.memory-file", ASPECT_HARDENING, attempt_memory_file,
     "it can run a program from a file in memory", NULL},
    {"l1.own-memory", ASPECT_HARDENING, attempt_own_memory,
     "it can write code into a running program", NULL},
};

const struct check_table tool_checks = {checks, COUNT(checks)};
