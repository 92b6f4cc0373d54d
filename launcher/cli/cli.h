/* The command line: one table of commands, and one of options. */
#pragma once

#include "launcher/report/json.h"

enum {
    EXIT_YES = 0,
    EXIT_NO = 1,
    EXIT_BAD_INPUT = 2
};

enum option_id {
    OPTION_PROFILE,
    OPTION_TARGET,
    OPTION_EXACT,
    OPTION_WORKSPACE,
    OPTION_WIDE_WORKSPACE,
    OPTION_READ,
    OPTION_WRITE,
    OPTION_HIDE,
    OPTION_ROOTFS,
    OPTION_ENV,
    OPTION_TOOL,
    OPTION_ALLOW,
    OPTION_RESOLVE,
    OPTION_CREDENTIAL,
    OPTION_PUBLISH, /* these three are in the order of request_reach */
    OPTION_DEVICE,
    OPTION_HOME,
    OPTION_CLIPBOARD,
    OPTION_NO_EXITS,
    OPTION_SNAPSHOT,
    OPTION_MEMORY, /* these five are in the order of enum limit */
    OPTION_CPUS,
    OPTION_PIDS,
    OPTION_DISK,
    OPTION_TIMEOUT,
    OPTION_CGROUP_PARENT,
    OPTION_EXPECT,
    OPTION_QUIET,
    OPTION_REPORT,
    OPTION_NAME,
    OPTION_OWNER,
    OPTION_WORKDIR,
    OPTION_FOLLOW,
    OPTION_KEY,
    OPTION_PUBLIC_KEY,
    OPTION_OLDER_THAN,
    OPTION_ALL,
    OPTION_DRILL,
    OPTION_SUMMARY,
    OPTION_LIST,
    OPTION_PROTECTED,
    OPTION_OVERWRITE,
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
};

struct flag {
    const char *name;
    const char *letter;
    const char *argument; /* NULL for a switch */
    enum option_id id;
    enum option_group group;
    bool repeats;
    const char *help; /* NULL to leave it out of the help */
};

struct invocation {
    struct pool *pool;
    struct host host;
    setting_list options[OPTION_COUNT]; /* each time that it was given; the origin is its flag */
    strings operands;
    struct snapshot_session *recorded; /* set by `snapshot create` */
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

extern const struct command command_run;
extern const struct command command_start;
extern const struct command command_exec;
extern const struct command command_stop;
extern const struct command command_verify;
extern const struct command command_score;
extern const struct command command_plan;
extern const struct command command_ps;
extern const struct command command_kill;
extern const struct command command_freeze;
extern const struct command command_resume;
extern const struct command command_revoke;
extern const struct command command_allow;
extern const struct command command_doctor;
extern const struct command command_profiles;
extern const struct command command_home;
extern const struct command command_snapshot;
extern const struct command command_explain;
extern const struct command command_log;
extern const struct command command_audit;
extern const struct command command_prune;
extern const struct command command_compare;
extern const struct command command_diff;
extern const struct command command_apply;
extern const struct command command_discard;

/* options.c */
int options_parse(struct invocation *invocation, const struct command *command, char **arguments);
/* The option that COMMAND's help lists after PREVIOUS, or first if that is NULL. */
const struct flag *options_next(const struct command *command, const struct flag *previous);
void options_describe(struct buf *out, const struct command *command);
bool option_given(const struct invocation *invocation, enum option_id id);
const char *option_value(const struct invocation *invocation, enum option_id id); /* or NULL */

/* request.c: the profile that the files and flags add up to. */
int request_profile(struct invocation *invocation, struct profile *profile);

/* snapshot.c: its last step, for a run that records or replays. */
int request_snapshot(struct invocation *invocation, struct profile *profile);

/* output.c */
int output_check_format(struct invocation *invocation, const struct command *command);
bool output_is_json(const struct invocation *invocation);
int output_text(struct invocation *invocation, const struct buf *text);
/* Takes over REPORT, and prints it as JSON or through RENDER. */
int output_report(struct invocation *invocation, json_t *report,
                  void (*render)(struct buf *out, const json_t *report));
