/* The one way to start a process on the host: a helper of astbox's own, under a named confinement,
 * or one of the caller's programs. */
#pragma once

#include "common/error.h"
#include "common/pool.h"

#include <signal.h>
#include <sys/types.h>

/* All but the first set no_new_privs and load a seccomp allow-list. Those that open files are held
 * to `readable` and `writable` by Landlock, where the kernel has it. */
enum confinement {
    CONFINE_NONE,        /* it reads nothing of a workload's, or it confines itself after exec */
    CONFINE_DESCRIPTORS, /* it can use the descriptors that it has or is sent, and open nothing */
    CONFINE_INSPECT,     /* it can read files, and start no process */
    CONFINE_READ,        /* it can read files, and run `program` */
    CONFINE_WRITE,       /* it can also replace regular files */
    CONFINE_STORE, /* it can read, lock, link and change files and directories, and run nothing */
    CONFINE_DIAL,  /* it can read files, and connect over TCP and UDP */
    CONFINE_DIAL_UNIX, /* it can also connect to Unix sockets: those beneath `writable`, from ABI 9
                        */
    CONFINE_COPY,      /* as CONFINE_INSPECT, and it can make files, directories and links */
    CONFINE_BUILD, /* as CONFINE_READ, and it can make, rename and remove files and directories */
    CONFINE_CHECKOUT, /* as CONFINE_BUILD, and it can make links; chmod does nothing */
    CONFINE_BROKER,   /* it can change any file, and so must have a root of its own */
    CONFINEMENT_COUNT,
};

struct helper_access {
    strings listable; /* it can list the directories beneath these, and read no file */
    strings readable;
    strings writable;
    const char *program; /* the only one that it can run, besides the loader; may be NULL */
};

struct helper_request {
    const char *name; /* as ps shows it, and for messages */
    enum confinement confinement;
    struct helper_access access;
    /* Runs before the confinement, and may be NULL. Returns -1 with errno. */
    int (*setup)(void *data, int channel);
    /* Returns the exit status. */
    int (*main)(void *data, int channel);
    void *data;

    const int *keep; /* descriptors to leave open; any may be -1 */
    size_t keep_count;
    bool keeps_everything; /* for use in a sandbox that may have no close_range or /dev/null */
    unsigned namespaces;   /* CLONE_NEWUSER and so on, to start in */
    bool has_stream;       /* the channel is a byte stream, for codec.h, and not channel.h's */
    bool has_no_channel;   /* for a parent that is itself confined, and can make no socket */
    bool outlives_parent;  /* otherwise it is killed when the parent dies */
    bool stays_in_session; /* otherwise the terminal's signals miss it */
};

struct helper {
    const char *name;
    pid_t pid;      /* 0 unless it has been started, and not yet waited for */
    int channel;    /* or -1 */
    bool has_group; /* it is confined to a process group of its own, with any children */
};
#define HELPER_UNSET ((struct helper){.channel = -1})

/* Forks a helper. It has no environment, and /dev/null for its standard streams. It does have a
 * copy of the parent's memory, so no secret may be there. */
int helper_start(const struct helper_request *request, struct helper *helper, struct error *err);

enum {
    HELPER_CHANNEL = 3 /* the channel, as a program that helper_exec starts finds it */
};

/* For a helper's main: runs one of astbox's own programs, with no arguments. DIAGNOSTICS becomes
 * its standard error, unless it is -1. */
_Noreturn void helper_exec(const char *path, int channel, int diagnostics);

/* For a helper that learns only later what it needs, and for one that has run helper_exec. Returns
 * -1 with errno. */
int helper_confine(enum confinement confinement, const struct helper_access *access);

/* Ends a helper that cannot set itself up. helper_explain then reports errno. */
_Noreturn void helper_give_up(void);

/* One of the caller's own programs. */
struct program_request {
    const char *const *words; /* the first is the program's path */
    const char *const *environment;
    const char *dir;
    int streams[3];              /* -1 for /dev/null */
    bool is_detached;            /* it gets a session of its own, and no other descriptor */
    bool searches_path;          /* for a first word with no slash */
    const sigset_t *signal_mask; /* NULL to block none */
};

/* Returns -1 with errno. The helper has no channel. */
int helper_run_program(const struct program_request *request, struct helper *helper);

/* As fork, for a supervisor that is to outlive its command line: returns 1 in the parent and 0 in
 * the child, which is in a session of its own. Each has its end of the channel in HELPER. */
int helper_fork_daemon(struct helper *helper, struct error *err);

/* The same, for one that may have to ask something on the terminal first. The child stays in the
 * caller's job, and dies with the parent, until it calls helper_become_daemon. */
int helper_fork_in_job(struct helper *helper, struct error *err);
void helper_become_daemon(void);

/* Whether CHILD was started here, and has not been waited for. */
bool helper_is_running(pid_t child);

static inline bool helper_is_started(const struct helper *helper)
{
    return helper->pid > 0;
}

/* Each of these does nothing for a helper that is not running. */

void helper_signal(const struct helper *helper, int signal_number);
/* Returns whether it has ended, or does so within TIMEOUT_MS. It must still be waited for. */
bool helper_ends_within(const struct helper *helper, int timeout_ms);
/* Closes the channel, and waits for the helper to end. Returns the status as waitpid gives it, or
 * -1. The second kills it first, and the children of a confined one too. */
int helper_wait(struct helper *helper);
int helper_kill(struct helper *helper);

/* Fails, saying how the helper came to end with STATUS. */
int helper_explain(const struct helper *helper, int status, struct error *err);
