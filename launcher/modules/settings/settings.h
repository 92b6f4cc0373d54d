/* Carries the user's settings for package managers, CAs and terminals into the sandbox, without
 * their logins. policies/settings.list says which. */
#pragma once

#include "launcher/core/module.h"

extern const struct module settings_module;
