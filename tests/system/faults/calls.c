#include "calls.h"

#include <ctype.h>
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

static const char take_a_path[] = " access chdir chmod chown chroot execve fsopen lstat mkdir open "
                                  "readlink rename rmdir stat statfs umount2 unlink ";
static const char take_both[] = " faccessat faccessat2 fchmodat fchownat mkdirat mount_setattr "
                                "newfstatat open_tree openat openat2 readlinkat renameat renameat2 "
                                "statx unlinkat ";
static const char take_a_descriptor[] = " fchmod fcntl fdatasync flock fstat fstatfs fsync "
                                        "ftruncate getdents64 ioctl lseek pread64 pwrite64 read "
                                        "write writev ";

bool call_read(pid_t pid, struct call *call)
{
    struct __ptrace_syscall_info info;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info) < 0 ||
        info.op != PTRACE_SYSCALL_INFO_ENTRY || info.arch != seccomp_arch_native())
        return false;
    call->number = (int)info.entry.nr;
    call->address = info.instruction_pointer;
    memcpy(call->arguments, info.entry.args, sizeof call->arguments);
    call->name[0] = call->subject[0] = '\0';
    return true;
}

uint64_t loader_address(pid_t pid)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/auxv", pid);
    FILE *vector = fopen(path, "re");
    if (!vector)
        return 0;
    Elf64_auxv_t entry = {0};
    while (entry.a_type != AT_BASE && fread(&entry, sizeof entry, 1, vector) == 1)
        continue;
    (void)fclose(vector);
    return entry.a_type == AT_BASE ? entry.a_un.a_val : 0;
}

int call_number(const char *name)
{
    return isdigit(*name) ? (int)strtol(name, NULL, 10) : seccomp_syscall_resolve_name(name);
}

static bool is_among(const char *names, const struct call *call)
{
    char word[sizeof call->name + 2];
    (void)snprintf(word, sizeof word, " %s ", call->name);
    return strstr(names, word);
}

/* Both of these leave TEXT empty for a process that has sealed itself, unless root asks. */
static void read_text(pid_t pid, uint64_t address, char text[PATH_MAX])
{
    struct iovec there = {(void *)address, PATH_MAX - 1}; // NOLINT(performance-no-int-to-ptr)
    ssize_t length = process_vm_readv(pid, &(struct iovec){text, PATH_MAX - 1}, 1, &there, 1, 0);
    text[length < 0 ? 0 : length] = '\0';
}

static void read_descriptor(pid_t pid, uint64_t fd, char text[PATH_MAX])
{
    char link[64];
    (void)snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, (int)fd);
    ssize_t length = readlink(link, text, PATH_MAX - 1);
    text[length < 0 ? 0 : length] = '\0';
}

static void mask_what_varies(char *text)
{
    char *out = text;
    while (*text) {
        size_t length = 0;
        while (isalnum(text[length]))
            length++;
        if (length == 0) {
            *out++ = isprint(*text) ? *text : '?';
            text++;
        } else if (strspn(text, "0123456789abcdef") == length) {
            *out++ = '#';
        } else {
            out = (char *)memmove(out, text, length) + length;
        }
        text += length;
    }
    *out = '\0';
}

void call_describe(pid_t pid, struct call *call)
{
    char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call->number);
    if (name)
        (void)snprintf(call->name, sizeof call->name, "%s", name);
    else
        (void)snprintf(call->name, sizeof call->name, "%d", call->number);
    free(name);

    char dir[PATH_MAX] = "";
    char path[PATH_MAX] = "";
    bool takes_both = is_among(take_both, call);
    if (takes_both || is_among(take_a_path, call))
        read_text(pid, call->arguments[takes_both], path);
    if (takes_both ? path[0] != '/' : is_among(take_a_descriptor, call))
        read_descriptor(pid, call->arguments[0], dir);
    (void)snprintf(call->subject, sizeof call->subject, "%s%s%s", dir, *dir && *path ? "/" : "",
                   path);
    mask_what_varies(call->subject);
}

static void move_registers(int request, pid_t pid, int set, void *registers, size_t size)
{
    if (ptrace(request, pid, set, &(struct iovec){registers, size}) < 0 && errno != ESRCH)
        err(EXIT_FAILURE, "the registers of process %d", pid);
}

/* The process's filters see the call that takes its place, so that must be one that they allow. */
void call_cancel(pid_t pid)
{
#ifdef __aarch64__
    move_registers(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(int){SYS_getpid}, sizeof(int));
#else
    struct user_regs_struct registers = {0};
    move_registers(PTRACE_GETREGSET, pid, NT_PRSTATUS, &registers, sizeof registers);
    registers.orig_rax = SYS_getpid;
    move_registers(PTRACE_SETREGSET, pid, NT_PRSTATUS, &registers, sizeof registers);
#endif
}

void call_set_result(pid_t pid, long result)
{
    struct user_regs_struct registers = {0};
    move_registers(PTRACE_GETREGSET, pid, NT_PRSTATUS, &registers, sizeof registers);
#ifdef __aarch64__
    registers.regs[0] = (uint64_t)result;
#else
    registers.rax = (uint64_t)result;
#endif
    move_registers(PTRACE_SETREGSET, pid, NT_PRSTATUS, &registers, sizeof registers);
}
