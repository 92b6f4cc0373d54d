/* The parts of the filesystem module, in the order that module.c calls them. */
#pragma once

#include "launcher/core/module.h"

struct filesystem {
    setting_list read;
    setting_list write;
    setting_list hide;
    struct setting rootfs; /* its value is NULL for the host's own system */
    bool as_root;
};

/* grants.c */
int expose_workspace(struct context *context, struct error *err);
int expose_grants(const struct filesystem *self, struct context *context, struct error *err);

/* system.c */
int expose_image(const struct setting *rootfs, struct context *context, struct error *err);
void expose_system(struct context *context);

/* account.c */
void add_account(struct context *context);
/* root_only.c */
void mask_root_only_files(struct context *context);

/* unmounted.c. Refuses what needs a mount, in a sandbox that can have none. */
int check_unmounted(struct context *context, struct error *err);

/* report.c */
void filesystem_report(const void *data, const struct context *context,
                       const struct report *report);
