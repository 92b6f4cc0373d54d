/* The parts of the filesystem module, in the order that module.c calls them. */
#pragma once

#include "launcher/core/module.h"

/* A path to show or to hide. */
struct path_rule {
    const char *value;
    const char *origin;
    const char *base; /* where a relative one starts; NULL for the workspace */
    bool is_optional; /* it is left out if the path is missing */
};
typedef LIST(struct path_rule) path_rules;

struct filesystem {
    path_rules read;
    path_rules write;
    path_rules hide;
    struct setting rootfs; /* its value is NULL for the host's own system */
    bool as_root;
};

/* grants.c */
int grants_parse(void *self, const struct key_input *input);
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
