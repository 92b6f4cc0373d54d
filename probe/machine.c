#include "probe/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/statfs.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "common/fd.h"

enum {
    MAX_PROC_FILE_BYTES = 16 << 20
};

/* Reads nothing if another file is mounted over PATH. A kernel that only imitates /proc, as
 * gVisor does, may not implement fstatfs for it. */
static void read_from_proc(const char *path, struct buf *text)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct statfs filesystem;
    if (fd >= 0 &&
        (fstatfs(fd, &filesystem) == 0 ? filesystem.f_type == PROC_SUPER_MAGIC : errno == ENOSYS))
        (void)fd_read_all(fd, MAX_PROC_FILE_BYTES, text);
}

static void copy_from_proc(const char *path, char *out, size_t size)
{
    SCOPED(buf_free) struct buf text = {0};
    read_from_proc(path, &text);
    (void)snprintf(out, size, "%s", buf_text(&text));
}

static bool proc_file_has(const char *path, const char *words)
{
    SCOPED(buf_free) struct buf text = {0};
    read_from_proc(path, &text);
    return strstr(buf_text(&text), words);
}

void kernel_identify(struct kernel_identity *identity)
{
    copy_from_proc("/proc/sys/kernel/random/boot_id", identity->boot_id, sizeof identity->boot_id);
    copy_from_proc("/proc/version", identity->version, sizeof identity->version);
}

static void name_hypervisor(struct machine *machine)
{
#ifdef __x86_64__
    enum {
        HYPERVISOR_BIT = 31,
        HYPERVISOR_LEAF = 0x40000000
    };
    unsigned words[4];
    __cpuid(1, words[0], words[1], words[2], words[3]);
    if (words[2] >> HYPERVISOR_BIT) {
        __cpuid(HYPERVISOR_LEAF, words[0], words[1], words[2], words[3]);
        memcpy(machine->hypervisor, &words[1], 3 * sizeof *words);
    }
#else
    (void)machine;
#endif
}

void machine_inspect(struct machine *machine)
{
    *machine = (struct machine){.takes_interrupts = proc_file_has("/proc/interrupts", "LOC:")};
    kernel_identify(&machine->kernel);
    name_hypervisor(machine);
}

static bool is_another(const struct kernel_identity *own, const struct kernel_identity *witness)
{
    if (own->boot_id[0] && witness->boot_id[0])
        return !streq(own->boot_id, witness->boot_id);
    return own->version[0] && witness->version[0] && !streq(own->version, witness->version);
}

enum kernel_kind machine_classify(const struct machine *machine,
                                  const struct kernel_identity *witness)
{
    static const char *const in_hardware[] = {
        "KVMKVMKVM",    "Linux KVM Hv", "Microsoft Hv", "VMwareVMware", "XenVMMXenVMM",
        "VBoxVBoxVBox", "bhyve bhyve ", "ACRNACRNACRN", "Apple VZ",
    };
    if (!is_another(&machine->kernel, witness))
        return KERNEL_SHARED;
    /* A kernel in user space sees the hypervisor of its host. */
    if (!machine->takes_interrupts || !machine->hypervisor[0])
        return KERNEL_IN_USER_SPACE;
    array_each(name, in_hardware) {
        if (streq(machine->hypervisor, *name))
            return KERNEL_ON_VIRTUAL_CPU;
    }
    return KERNEL_ON_EMULATED_CPU;
}

bool process_is_traced(void)
{
    return proc_file_has("/proc/self/status", "TracerPid:") &&
           !proc_file_has("/proc/self/status", "TracerPid:\t0\n");
}
