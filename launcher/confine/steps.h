/* The steps of building a sandbox. init.c and command.c give their order. */
#pragma once

#include <sched.h>

#include "common/buf.h"
#include "launcher/confine/protocol.h"
#include "launcher/confine/terminal.h"

/* All that init is given, and the little that its steps pass on. */
struct inside {
    const struct sandbox_request *request;
    const struct spec *spec; /* the request's */
    struct init_channels channels;
    /* For each of the spec's mounts, the detached tree that is to go there; and the tree of its
     * stage_store. Init opens those that are -1. */
    int *trees;
    int stage_tree;
    int cache_tree;

    int ruleset; /* Landlock's, which init makes and the command's process enforces */
};

/* init.c */
_Noreturn void init_main(struct inside *inside);
/* Tells the supervisor why the sandbox could not be built, and exits. */
_Noreturn void init_fail(const struct inside *inside, const struct error *err);

/* command.c. The second executes WORDS, or says why not and exits with 126 or 127. */
_Noreturn void command_main(const struct inside *inside, mode_t umask_bits);
_Noreturn void command_execute(const struct sandbox_request *request, char *const *words);

/* identity.c. The first writes a one-line FILE, uid_map or gid_map, in /proc/PROCESS. */
int identity_write_map(const char *process, const char *file, unsigned inside, unsigned outside);
/* In the sandbox's user namespace, once root's maps are written. Returns -1 with errno. */
int identity_become_root_inside(void);
int identity_assume(const struct inside *inside, struct error *err);

/* namespaces.c */
int namespaces_enter(const struct spec *spec, struct error *err);

/* network.c */
int network_open_listeners(const struct spec *spec, int channel, struct error *err);
/* Answers one request on the ports channel. Returns false once the other end is closed. */
bool network_supply_sockets(int channel);
/* Whether a packet has been sent that had nowhere to go. */
bool network_was_tried(const struct spec *spec);

/* filesystem.c */
int filesystem_open_bind(const struct mount *mount, struct error *err);
int filesystem_build(struct inside *inside, struct error *err);
/* With no mount namespace: makes the private directories, on the host. */
int filesystem_make_private(const struct spec *spec, struct error *err);

/* tools.c. The first alters IMAGE, a dynamic loader, so that it still loads the programs that name
 * it and cannot be run as one. It returns false if the loader's form does not allow that. */
bool tools_disarm_loader(struct buf *image);
int tools_confine(const struct spec *spec, struct error *err);

/* limits.c */
static inline bool cgroups_are_v2(const struct spec_fds *fds)
{
    return fds->cgroups.count > 0 && !*fds->cgroups.items[0].hierarchy;
}
int limits_join_cgroups(const struct spec_fds *fds, struct error *err);
int limits_apply(const struct spec *spec, const struct spec_fds *fds, struct error *err);

/* landlock.c. The first returns the rule set for the second. BROKER is NULL for the command's. */
int landlock_prepare(const struct spec *spec, const struct write_links *broker, struct error *err);
int landlock_enforce(int ruleset, struct error *err);

/* privileges.c */
int privileges_drop(const struct spec *spec, struct error *err);
int memory_wipe_environment(struct error *err);

/* filters.c. The first is for init. The second is for the command, and returns the listener. */
int filters_apply(const struct spec *spec, struct error *err);
int filters_listen(const struct spec *spec, struct error *err);
