/* Git's configuration files. astbox reads them itself because running git in a repository that a
 * workload has touched is the very thing to be avoided. */
#pragma once

#include "common/buf.h"
#include "common/pool.h"
#include "programs/git/protocol.h"

enum {
    GIT_MAX_INCLUDE_DEPTH = 10 /* as in git */
};

/* What a path in a setting may start with, besides a tilde. */
#define GIT_OPTIONAL_MARK ":(optional)"
#define GIT_PREFIX_MARK "%(prefix)/"

struct git_setting {
    const char *key;   /* section.subsection.name, with the section and name in lower case */
    const char *value; /* NULL for a bare name, which means true */
};

typedef LIST(struct git_setting) git_settings;

/* Returns false if git would reject TEXT, or its keys are too long in all, leaving the settings
 * that came before the fault. */
bool git_config_parse(struct pool *pool, const char *text, size_t length, git_settings *settings);

/* Appends SETTING to a configuration file. */
void git_config_write(struct buf *out, const struct git_setting *setting);

/* The last value of KEY, or NULL. */
const char *git_config_get(const git_settings *settings, const char *key);

bool git_setting_is_include(const struct git_setting *setting);

bool git_setting_is_secret(const struct git_setting *setting);
/* Takes the login out of SETTING's URL. Returns false if it is still secret, and must be dropped.
 */
bool git_setting_redact(struct pool *pool, struct git_setting *setting);

/* TEXT, whose SETTINGS those are, without its secrets; or NULL if it has none. */
const char *git_config_redact(struct pool *pool, const char *text, const git_settings *settings);

/* Whether SETTING is copied into the private home. */
bool git_setting_is_personal(const struct git_setting *setting);

/* Whether SETTING cannot make git run a program. */
bool git_setting_is_inert(const struct git_setting *setting);
