/* Whether the probe runs on the witness's kernel and, if not, on what. */
#pragma once

#include "common/base.h"

enum kernel_kind {
    KERNEL_SHARED,
    KERNEL_IN_USER_SPACE, /* or any other that shows no sign of a virtual machine */
    KERNEL_ON_EMULATED_CPU,
    KERNEL_ON_VIRTUAL_CPU,
};

/* Each is empty unless it was read from a real /proc, as containers mount files over them. */
struct kernel_identity {
    char boot_id[40];
    char version[256];
};

struct machine {
    struct kernel_identity kernel;
    bool takes_interrupts; /* its kernel drives a CPU, which one in user space does not */
    char hypervisor[16];   /* as the CPU names it; empty if it names none */
};

void kernel_identify(struct kernel_identity *identity);
void machine_inspect(struct machine *machine);

/* In doubt, it returns the kind that scores lower. */
enum kernel_kind machine_classify(const struct machine *machine,
                                  const struct kernel_identity *witness);

/* Whether a debugger that this process can see is attached to it. */
bool process_is_traced(void);
