/* The command line: one table of commands, and one of options. */
#pragma once

#include "launcher/core/profile.h"
#include "launcher/core/score_card.h"

enum {
    EXIT_YES = 0,
    EXIT_NO = 1,
    EXIT_BAD_INPUT = 2
};

enum option_id {
    OPTION_PROFILE,
    OPTION_NO_PROJECT,
    OPTION_SETTING, /* any flag that is a key of the profile */
    OPTION_EXACT,
    OPTION_ENV,
    OPTION_TIMEOUT,
    OPTION_CGROUP_PARENT,
    OPTION_EXPECT,
    OPTION_QUIET,
    OPTION_REPORT,
    OPTION_NAME,
    OPTION_WORKTREE,
    OPTION_OWNER,
    OPTION_WORKDIR,
    OPTION_FOLLOW,
    OPTION_KEY,
    OPTION_PUBLIC_KEY,
    OPTION_YES,
    OPTION_DIGEST,
    OPTION_WITHDRAW,
    OPTION_OLDER_THAN,
    OPTION_ALL,
    OPTION_DRILL,
    OPTION_SUMMARY,
    OPTION_LIST,
    OPTION_FORGET,
    OPTION_READ,
    OPTION_PROTECTED,
    OPTION_OVERWRITE,
    OPTION_MERGE,
    OPTION_SKIP_CONFLICTS,
    OPTION_PATH,
    OPTION_HOST,
    OPTION_SAVE_PROFILE,
    OPTION_FORMAT,
    OPTION_BASELINE,
    OPTION_PRODUCTS,
    OPTION_HELP,
    OPTION_COUNT,
};

enum option_group {
    GROUP_EVERY = 1 << 0,
    GROUP_PROFILE = 1 << 1,
    GROUP_RUN = 1 << 2,
    GROUP_FORMAT = 1 << 3,
    GROUP_DOCTOR = 1 << 4,
    GROUP_EXPECT = 1 << 5,
    GROUP_WRAPPER = 1 << 6,
    GROUP_CARD = 1 << 7, /* in place of GROUP_FORMAT, for a command that prints score cards */
    GROUP_BASELINE = 1 << 8,
    GROUP_COMPARE = 1 << 9,
    GROUP_LOG = 1 << 10,
    GROUP_AUDIT = 1 << 11,
    GROUP_PRUNE = 1 << 12,
    GROUP_OPERATOR = 1 << 13,
    GROUP_DRILL = 1 << 14,
    GROUP_DIFF = 1 << 15,
    GROUP_APPLY = 1 << 16,
    GROUP_START = 1 << 17,
    GROUP_EXEC = 1 << 18,
    GROUP_UNDO = 1 << 19,
    GROUP_WHY = 1 << 27,
    GROUP_TRUST = 1 << 23,
    GROUP_ALLOW = 1 << 28,
    GROUP_APPROVE = 1 << 29,
    GROUP_AGENT = 1 << 26,
};

struct flag {
    const char *name;
    const char *letter;
    const char *argument; /* NULL for a switch */
    enum option_id id;
    enum option_group group;
    bool repeats;
    const char *help;
};
typedef LIST(struct flag) flag_list;

struct invocation {
    struct pool *pool;
    struct host host;
    const struct module *const *modules; /* NULL in astbox-probe, which so links none of them */
    setting_list options[OPTION_COUNT];  /* each time that it was given; the origin is its flag */
    strings operands;
    /* May be NULL. It takes the place of `default`, before the project's and any --profile. */
    const char *first_profile;
    /* May be NULL. It is called once the files and flags have been read, before `configure`. */
    int (*amend_profile)(struct invocation *invocation, struct profile *profile);
    void *amend_data;
    struct run *detachable_run; /* if this process is its supervisor */
    struct error error;
};

struct command {
    const char *name;
    /* Returns the exit status, or -1 with invocation->error set. */
    int (*perform)(struct invocation *invocation);
    unsigned groups;
    bool runs_a_command; /* its operands are a command, and its exit status is that command's */
    const char *operands;
    const char *summary;
    const char *details;
};

extern const struct command command_agent;
extern const struct command command_run;
extern const struct command command_start;
extern const struct command command_exec;
extern const struct command command_stop;
extern const struct command command_attach;
extern const struct command command_shell;
extern const struct command command_verify;
extern const struct command command_score;
extern const struct command command_plan;
extern const struct command command_why;
extern const struct command command_ps;
extern const struct command command_kill;
extern const struct command command_freeze;
extern const struct command command_resume;
extern const struct command command_revoke;
extern const struct command command_allow;
extern const struct command command_approve;
extern const struct command command_doctor;
extern const struct command command_profiles;
extern const struct command command_trust;
extern const struct command command_home;
extern const struct command command_snapshot;
extern const struct command command_explain;
extern const struct command command_log;
extern const struct command command_audit;
extern const struct command command_prune;
extern const struct command command_compare;
extern const struct command command_diff;
extern const struct command command_undo;
extern const struct command command_apply;
extern const struct command command_discard;

/* options.c */
int options_parse(struct invocation *invocation, const struct command *command, char **arguments);
/* Those that COMMAND takes, in the order of its help. */
flag_list options_of(const struct invocation *invocation, const struct command *command);
void options_describe(const struct invocation *invocation, struct buf *out,
                      const struct command *command);
bool option_given(const struct invocation *invocation, enum option_id id);
const char *option_value(const struct invocation *invocation, enum option_id id); /* or NULL */
/* The same for an OPTION_SETTING, by its flag. */
const char *option_setting(const struct invocation *invocation, const char *flag);

/* request.c: the profile that the files and flags add up to. *PROFILE is set even on failure. */
int request_profile(struct invocation *invocation, struct profile **profile);

/* output.c */
int output_check_format(struct invocation *invocation, const struct command *command);
bool output_is_json(const struct invocation *invocation);
int output_text(struct invocation *invocation, const struct buf *text);
/* Takes over REPORT, and prints it as JSON or through RENDER. */
int output_report(struct invocation *invocation, json_t *report,
                  void (*render)(struct buf *out, const json_t *report));
