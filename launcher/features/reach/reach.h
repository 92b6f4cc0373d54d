/* Openings that a user can ask for: a published port, a kept home, a device and the clipboard. */
#pragma once

#include "common/error.h"
#include "common/pool.h"
#include "probe/devices.h"

enum {
    REACH_MAX_PORTS = 64
};

struct published_port {
    uint16_t outside;
    uint16_t inside;
    const char *origin;
};

struct reach_setting {
    const char *value;
    const char *origin;
};

struct reach_config {
    LIST(struct published_port) ports;
    LIST(struct reach_setting) devices;
    struct reach_setting home; /* the value is NULL for one that lasts one run */
    bool clipboard;
};

struct passed_device {
    const char *path;
    enum device_class class;
};

/* What must be in a kept home before the run: a mount point, or a file of astbox's. */
struct home_node {
    const char *path; /* relative to the home */
    mode_t type;
    const char *text; /* a file's content or a link's target; NULL for a mount point */
};

struct reach_plan {
    LIST(struct published_port) ports;
    LIST(struct passed_device) devices;
    const char *home; /* its name, or NULL */
    LIST(struct home_node) home_nodes;
    bool clipboard; /* the command may set it, through the caller's terminal */
};

/* settings.c: each takes the value of one flag, or of one item in a profile. */
typedef int reach_reader(struct pool *pool, struct reach_config *config,
                         struct reach_setting setting, struct error *err);
reach_reader reach_add_port;
reach_reader reach_add_device;
reach_reader reach_set_home;

struct node;
struct profile;
/* For the profile keys `publish`, `devices` and `home`. */
int reach_read(struct pool *pool, struct profile *profile, const struct node *node,
               struct error *err);
