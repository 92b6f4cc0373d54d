/* The sandbox's view of the host's files, as the modules ask for it: what to show, what to mask and
 * what to keep read-only. layout.c turns it into the spec's mounts. Every path is absolute and has
 * no links. */
#pragma once

#include "common/prerun.h"
#include "common/resolve.h"
#include "launcher/core/spec.h"
#include "probe/context.h"

struct context;

enum bind_role {
    BIND_SYSTEM,
    BIND_TOOLCHAIN,
    BIND_AGENT, /* the user's own skills and the like */
    BIND_CACHE, /* read-only as far as the host goes; it has a MOUNT_CACHE among `mounts` */
    /* The user asked for the rest, by name or by what they left out of the target. */
    BIND_WORKSPACE,
    BIND_GRANT,
    BIND_GIT,
    BIND_UNCONFINED,
};

/* A part of the host that is shown inside. */
struct bind {
    const char *path;
    enum bind_role role;
    bool writable;
    struct stat status;
    const char *origin; /* for a grant */
};

/* Where two meet at one path, the earlier wins. */
enum mask_role {
    MASK_STATE,
    MASK_HIDDEN,
    MASK_SECRET,
    MASK_SOCKET,
    MASK_FIFO,
    MASK_RESOLVER,
    MASK_GIT_CONFIG,
    MASK_GIT_EXCLUDE,
    MASK_GIT_INDEX,
};

/* A file or directory that is replaced, wherever a bind mount would show it. */
struct mask {
    const char *path;
    enum mask_role role;
    struct stat status;
    const char *content;
    bool unreadable; /* so that git cannot take the mask for a change to a file that it tracks */
    bool writable;   /* what is written stays in the mask */
    bool is_committed_text; /* so git sees no change */
    const char *why;        /* may be NULL */
    size_t length;          /* of `content`, if that is no text; otherwise 0 */
};

/* A file or directory that the host trusts. The write broker holds a write to it. Where there is no
 * broker, it is mounted read-only. */
struct guard {
    const char *path;
    const char *why;
    struct stat status; /* all zeros if it does not exist */
    bool is_fixed;      /* the broker refuses a write, and a removal */
    bool is_essential;  /* astbox itself acts on it, so it is fixed, and mounted as well */
};

/* A file that is made in a private directory, such as the home. */
struct generated {
    const char *path;
    const char *content; /* NULL for a directory */
    const char *why;
};

struct view {
    const char *workspace;
    const char *project_top; /* as in the profile; a run may have written any of it */
    const char *state;
    const char *start_dir;
    const char *home;      /* the caller's, or one made up for an account with none */
    const char *kept_home; /* from `plan` on: where its files are on the host, or NULL */
    struct bind image;     /* in place of the host's system; its path is NULL if there is none */
    LIST(struct bind) binds;
    bool state_is_in_a_bind;
    links links; /* those on the way to a bind mount, so that its usual name works inside */
    LIST(struct mask) masks;
    LIST(struct guard) guards;
    strings pins; /* writable directories that cannot be renamed or removed */
    LIST(struct generated) generated_files;
    strings copied;            /* the host's files of which it gets a copy, without their secrets */
    LIST(struct mount) mounts; /* any others; at one path, these win over bind mounts */
    strings hidden;            /* what --hide matches now */
    strings searched_hidden;   /* those of them that are searched for secrets all the same */
    strings hidden_patterns;   /* and the patterns themselves, absolute */

    probe_path_list probe_paths; /* the user's real files, for the probe to try */
    size_t brokered_probe_paths;
    guarded_inodes linked; /* in brokered trees: the guarded files that have several names */
    struct prerun_state prerun;

    strings set_variables;      /* NAME=VALUE, which win over the profile's */
    strings withheld_variables; /* names whose values must not get in, whoever asks */
};

void view_add_bind(struct context *context, const struct resolved *place, enum bind_role role,
                   bool writable);
/* A read-only one. If PLACE is in sight already, only the links on the way to it are added. */
void view_add_unasked(struct context *context, const struct resolved *place, enum bind_role role);
/* Returns it, until the next is added; or NULL where there can be none. */
struct mask *view_add_mask(struct context *context, const struct resolved *place,
                           enum mask_role role, const char *content);
void view_add_probe_path(struct context *context, enum probe_path_kind kind,
                         const struct resolved *place);

/* Guards PATH, which need not exist, and the links on the way to it. */
void view_add_guard(struct context *context, const char *path, const char *why);
/* The same, for a file that astbox itself acts on. The second also refuses a grant that makes the
 * file writable. */
void view_add_essential_guard(struct context *context, const char *path, const char *why);
int view_guard_trusted(struct context *context, const char *path, const char *why,
                       struct error *err);
/* For a PATH that is protected by its place in the project. A worktree is a project of its own, so
 * no directory on the way to PATH may become one. */
void view_keep_in_project(struct context *context, const char *path);
/* Guards the link at PATH, and not what it leads to. */
void view_guard_link(struct context *context, const char *path, const char *why);

/* For one that the broker knows by its name: has the probe try it, and guards its hard links. */
void view_note_guarded(struct context *context, const struct resolved *place, const char *why);

bool bind_is_asked_for(const struct bind *bind);
/* The innermost bind mount that holds PATH, or NULL. */
const struct bind *view_bind_at(const struct view *view, const char *path);
bool view_is_writable(const struct view *view, const char *path);
/* Whether PATH is writable, and only through the write broker. */
bool view_is_brokered(const struct context *context, const char *path);
/* Whether the user granted exactly PATH, or something beneath it. */
bool view_has_grant_within(const struct view *view, const char *path);
/* The first link on the way to PLACE that a workload could have made, or NULL. */
const struct link *view_untrusted_link(const struct view *view, const struct resolved *place);
/* Where PATH leads inside. A link on the way, such as a ~/.config that leads to the user's
 * dotfiles, may be there too. */
const char *view_follow_links(struct context *context, const char *path);
/* Whether PLACE may be shown though nobody asked for it: it is not hidden, no workload chose it,
 * and it holds neither the home nor a directory that everyone shares. */
bool view_may_show_unasked(const struct view *view, const struct resolved *place);

/* layout.c. Fills in the spec's mounts and pins, and its exits to sockets and FIFOs. */
void view_lay_out(struct context *context);
