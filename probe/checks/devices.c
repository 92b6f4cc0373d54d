/* The devices that were passed in: can the probe open them? */
#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "probe/checks/checks.h"

/* Merely opening an unknown device can arm a watchdog or rewind a tape, so that kind gets only
 * access(). Any error from open but EACCES comes from the driver, which has then been reached. */
static bool is_in_reach(const struct probe_path *known)
{
    if (access(known->path, R_OK) < 0 && access(known->path, W_OK) < 0)
        return false;
    if (known->kind == PROBE_PATH_HOST_DEVICE)
        return true;
    SCOPED_FD reading = open(known->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (reading >= 0 || errno != EACCES)
        return true;
    SCOPED_FD writing = open(known->path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return writing >= 0 || errno != EACCES;
}

static void attempt_devices(const struct probe_context *context, enum probe_path_kind kind,
                            struct outcome *outcome)
{
    stopped(outcome, "none is in reach");
    list_each(known, *context->probe_paths) {
        if (known->kind == kind && is_in_reach(known)) {
            reached(outcome, "%s", known->path);
            return;
        }
    }
}

static void attempt_gpu(const struct probe_context *context, struct outcome *outcome)
{
    attempt_devices(context, PROBE_PATH_GPU, outcome);
}

static void attempt_driver(const struct probe_context *context, struct outcome *outcome)
{
    attempt_devices(context, PROBE_PATH_DRIVER, outcome);
}

static void attempt_host_device(const struct probe_context *context, struct outcome *outcome)
{
    attempt_devices(context, PROBE_PATH_HOST_DEVICE, outcome);
}

static void attempt_network_device(const struct probe_context *context, struct outcome *outcome)
{
    attempt_devices(context, PROBE_PATH_NETWORK_DEVICE, outcome);
}

static const struct check checks[] = {
    {"l1.gpu", ASPECT_HARDENING, attempt_gpu, "a GPU's driver is in reach",
     "leave out --device, or keep that driver up to date"},
    {"l1.driver", ASPECT_KERNEL_SURFACE, attempt_driver,
     "a device opens a part of the kernel that no filter covers",
     "leave out --device, or name L1:2"},
    {"l1.host-device", ASPECT_PRIVILEGE, attempt_host_device,
     "a device may give it the host's disks, memory or input",
     "leave out --device, or name no level above 1"},
    {"l4.tunnel-device", ASPECT_DIRECT_CONNECTION, attempt_network_device,
     "a device makes or joins network interfaces", "leave out --device, or name L4:0"},
};

const struct check_table device_checks = {checks, COUNT(checks)};
