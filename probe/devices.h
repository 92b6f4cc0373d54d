/* What a device node gives access to, by its device number, since it can have any name. */
#pragma once

#include "probe/context.h"

enum device_class {
    DEVICE_PLAIN, /* null, zero and the like */
    DEVICE_GPU,   /* for computing only, and made to be shared by users who distrust each other */
    DEVICE_DRIVER,
    DEVICE_NETWORK,
    DEVICE_HOST, /* disks, memory, input, vsock, and every driver that is not known to be less */
    DEVICE_TERMINAL,
};

enum device_class device_classify(const struct stat *status);
const char *device_opens(enum device_class class);
enum probe_path_kind device_path_kind(enum device_class class);
