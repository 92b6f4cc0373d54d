/* The parts of the namespace back end. */
#pragma once

#include "launcher/backend/local.h"

/* idmap.c, for root's sandbox. The first comes before init exists, and the second lets init go on.
 */
int idmap_open_trees(struct local_sandbox *local, struct error *err);
int idmap_apply(const struct local_sandbox *local, struct error *err);
/* Returns a tree for a bind mount that is added later. */
int idmap_open_late_tree(const struct local_sandbox *local, const struct mount *mount,
                         struct error *err);

/* broker.c. The first opens those that are not open yet. The second comes once init exists. */
int namespace_open_broker_trees(const struct local_sandbox *local, struct error *err);
int namespace_start_broker(struct local_sandbox *local, struct error *err);

/* late_mask.c */
int namespace_add_mount(struct sandbox *sandbox, const struct mount *mask);
/* For a child that is to mount: moves it to a mount namespace of its own, in which it may. Returns
 * -1 with errno. */
int namespace_unshare_mounts(const struct local_sandbox *local);

/* late_tree.c */
int namespace_add_tree(struct sandbox *sandbox, const mount_list *mounts, struct error *err);
