/* Carries the user's settings for package managers, CAs and terminals into the sandbox, without
 * their logins. policies/settings.list says which. */
#pragma once

#include "launcher/core/module.h"

extern const struct module settings_module;

/* From this module's `plan` on. Returns where the sandbox finds the CAs of the file or directory at
 * PATH, or NULL. */
const char *settings_place_certificates(struct context *context, const char *path);
/* Tells the user, in one line at the launch and in the report, of a setting that stays outside. */
void settings_say(struct context *context, const char *line);
