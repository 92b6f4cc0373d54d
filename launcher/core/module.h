/* A module is one subject, such as git or egress, from its profile keys to its part of the report.
 * engine/modules.c lists them. The hooks are called in the order of this struct, each for every
 * module in the order of that list; `finish` and `release` go through the list backwards. Any hook
 * may be NULL. SELF is the module's own struct. */
#pragma once

#include "launcher/core/context.h"

enum key_form {
    KEY_SWITCH, /* true or false; stored as a bool */
    KEY_TEXT,   /* one value, and the last wins; stored as a struct setting */
    KEY_LIST,   /* any number of values, each parsed alone; stored as a setting_list */
    KEY_TREE,   /* any YAML, for the parser to check */
};

struct key_input {
    struct pool *pool;
    const struct host *host;
    struct profile *profile;
    const struct key *key;
    const struct node *node; /* a flag's value is a text node whose origin is the flag */
    const char *dir;         /* the profile's, for relative paths; NULL for a flag */
    struct error *err;
};

/* A relative PATH in a project's profile starts at the project, wherever the workspace is. */
const char *key_project_path(const struct key_input *input, const char *path);

/* One setting: its name in a profile, its flag, or both. */
struct key {
    const char *name; /* "tools", or "limits.memory" in a section; modules may share one */
    const char *flag;
    const char *letter;   /* a short form of the flag, as in "-t"; may be NULL */
    const char *argument; /* for the help, as in "PATH" */
    const char *help;
    enum key_form form;
    int (*parse)(void *self, const struct key_input *input);
    size_t offset; /* where in SELF the value is stored, if there is no parser */
};

enum decision {
    DECISION_ALLOW,
    DECISION_DENY,
};

/* What the operator or a tripwire has done to the run. */
enum containment {
    CONTAINMENT_FREEZE,
    CONTAINMENT_RESUME,
    CONTAINMENT_REVOKE, /* every exit is to be closed, for good */
    CONTAINMENT_KILL,
};

/* What the operator gives a run in progress. */
struct grant {
    enum {
        GRANT_HOST,
        GRANT_READ,   /* an absolute path */
        GRANT_ANSWER, /* "NUMBER ANSWER", to one of the run's questions */
    } kind;
    const char *argument;
};

/* The objects that a module may add fields to. None is NULL; those that do not apply are dropped.
 */
struct report {
    bool is_plan; /* for `astbox plan`, and not for a run */
    json_t *top;
    json_t *workspace;
    json_t *configuration; /* what was asked for, to compare with a baseline */
    json_t *run;           /* how the command ended */
};

/* What is left of a run whose supervisor was killed. */
struct recovery {
    const char *id;
    int run_dir;
    struct quarantine *quarantine;
    void (*print)(const char *format, ...) PRINTF(1, 2);
    const char *state;
};

typedef int module_step(void *self, struct context *context, struct error *err);

struct module {
    const char *name;
    /* SELF starts as a copy of INITIAL, or zeroed. The keys are read into it. Each run then gets a
     * shallow copy of that. */
    size_t size;
    const void *initial;
    const struct key *keys; /* the last has neither a name nor a flag */
    /* Once the profiles and flags have all been read. */
    int (*configure)(void *self, struct pool *pool, const struct host *host,
                     struct profile *profile, struct error *err);

    /* Planning changes nothing on the host. */

    /* Raises the levels that its settings need. */
    module_step *require;
    /* With the levels fixed: enables its mechanisms, and returns whether the run needs the module.
     * If not, only `report` is called from here on. With no such hook, every run needs it. */
    bool (*select)(void *self, struct context *context);
    /* Adds the bind mounts: the parts of the host that the sandbox is shown. */
    module_step *expose;
    /* Has a confined helper read what is shown. */
    module_step *scan;
    /* Adds masks, guards and files to the view, and the rest of what it needs to the spec. */
    module_step *plan;
    /* Once the view has been laid out as the spec's mounts: changes the spec further. */
    module_step *adjust;
    /* The spec is final. Refuses what cannot work. */
    module_step *check;

    /* Before the sandbox exists. Init will have a copy of this process's memory and descriptors. */
    module_step *prepare;
    /* While init builds the sandbox, and before the probe is told of the canaries. */
    module_step *attach;
    /* While the probe runs. */
    module_step *settle;
    /* The probe has reported, and waits. Adds to the evidence, from which the verdict follows. */
    module_step *prove;
    /* There is a verdict, yes or no. A failure turns it into a refusal. */
    module_step *commit;
    /* The command is about to be executed. Most modules join the loop here. */
    void (*start)(void *self, struct context *context);

    /* For a system call that waits. To deny it, set the event's reason too. */
    enum decision (*decide)(void *self, struct context *context, struct event *event);
    void (*event)(void *self, struct context *context, const struct event *event);
    /* Every module has had the event, so it is in the record. */
    void (*after_event)(void *self, struct context *context);
    /* It may be called from within any handler, so it must free nothing that one could be using. */
    void (*contain)(void *self, struct context *context, enum containment action);
    /* `astbox allow` and `approve`. Returns 1 if it is done, and 0 if it is not its business. */
    int (*grant)(void *self, struct context *context, const struct grant *grant, struct error *err);

    /* The workload is gone. Returns whether the loop is to go on for now, as the module awaits the
     * user. A signal or `astbox kill` ends it regardless. */
    bool (*lingers)(void *self, const struct context *context);
    /* The workload is gone, and the loop has ended. Takes what is still in flight. */
    void (*stop)(void *self, struct context *context);
    /* Checks what the workload left behind. */
    void (*finish)(void *self, struct context *context);
    /* Always, however far the run got. The sandbox has been destroyed. */
    void (*release)(void *self, struct context *context);

    /* At any time after `configure`. A module that is not in use gives its fields as null. */
    void (*report)(const void *self, const struct context *context, const struct report *report);
    void (*recover)(const struct recovery *recovery);
};

/* Loops over the selected modules that have HOOK. */
#define modules_each(instance, context, hook) \
    list_each(instance, (context)->modules)   \
        if ((instance)->is_selected && (instance)->module->hook)
