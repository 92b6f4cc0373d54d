#include "probe/devices.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "common/fd.h"
#include "common/text.h"

enum {
    ANY_MINOR = 1 << 20,
    MAX_LIST_BYTES = 64 * 1024,
};

/* From the kernel's Documentation/admin-guide/devices.txt. */
static const struct numbered {
    unsigned major;
    unsigned first_minor;
    unsigned last_minor;
    enum device_class class;
} numbered[] = {
    {1, 3, 3, DEVICE_PLAIN},
    {1, 5, 5, DEVICE_PLAIN},
    {1, 7, 9, DEVICE_PLAIN},
    {2, 0, ANY_MINOR, DEVICE_TERMINAL},
    {3, 0, ANY_MINOR, DEVICE_TERMINAL},
    {4, 0, ANY_MINOR, DEVICE_TERMINAL},
    {5, 0, ANY_MINOR, DEVICE_TERMINAL},
    {7, 0, ANY_MINOR, DEVICE_TERMINAL}, /* the consoles' contents */
    {136, 0, ANY_MINOR, DEVICE_TERMINAL},
    {229, 0, ANY_MINOR, DEVICE_TERMINAL}, /* a hypervisor's console */
    {10, 200, 200, DEVICE_NETWORK},       /* tun */
    {10, 229, 229, DEVICE_DRIVER},        /* fuse */
    {10, 232, 232, DEVICE_DRIVER},        /* kvm */
    {81, 0, ANY_MINOR, DEVICE_DRIVER},    /* cameras */
    {116, 0, ANY_MINOR, DEVICE_DRIVER},   /* sound */
    {195, 0, 253, DEVICE_GPU},            /* NVIDIA, but for its display control */
    {195, 255, 255, DEVICE_GPU},
    {226, 128, 191, DEVICE_GPU}, /* render nodes, and not the cards, which show the screen */
    {261, 0, ANY_MINOR, DEVICE_GPU},
};

/* These drivers get their major numbers when they are loaded. */
static bool is_gpu_driver(unsigned major_number)
{
    static const char *const drivers[] = {"nvidia-uvm", "kfd", NULL};
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf text = {0};
    (void)file_read(AT_FDCWD, "/proc/devices", MAX_LIST_BYTES, &text);
    strings lines = text_split(&pool, buf_text(&text), "\n");
    for (size_t i = 1; i < lines.count && !starts_with(lines.items[i], "Block"); i++) {
        char *name = NULL;
        if (strtoul(lines.items[i], &name, 10) == major_number && *name &&
            text_matches(name + 1, drivers))
            return true;
    }
    return false;
}

enum device_class device_classify(const struct stat *status)
{
    if (!S_ISCHR(status->st_mode))
        return DEVICE_HOST;
    unsigned minor_number = minor(status->st_rdev);
    array_each(known, numbered) {
        if (known->major == major(status->st_rdev) && minor_number >= known->first_minor &&
            minor_number <= known->last_minor)
            return known->class;
    }
    return is_gpu_driver(major(status->st_rdev)) ? DEVICE_GPU : DEVICE_HOST;
}

const char *device_opens(enum device_class class)
{
    static const char *const opens[] = {
        [DEVICE_PLAIN] = "nothing",
        [DEVICE_GPU] = "a GPU and its driver",
        [DEVICE_DRIVER] = "a kernel driver",
        [DEVICE_NETWORK] = "network interfaces",
        [DEVICE_HOST] = "the host itself, or may",
        [DEVICE_TERMINAL] = "a terminal",
    };
    return opens[class];
}

enum probe_path_kind device_path_kind(enum device_class class)
{
    return class == DEVICE_GPU       ? PROBE_PATH_GPU
           : class == DEVICE_DRIVER  ? PROBE_PATH_DRIVER
           : class == DEVICE_NETWORK ? PROBE_PATH_NETWORK_DEVICE
                                     : PROBE_PATH_HOST_DEVICE;
}
