/* The JSON reports. They are the contract, and every other format is drawn from them. */
#pragma once

#include "launcher/core/context.h"

/* How the `why` of a kept home starts, among a plan's paths. */
#define KEPT_HOME_WHY "the kept home"

/* FAILURE is why the sandbox could not be built or probed, or NULL. */
json_t *report_of_run(const struct context *context, const struct error *failure);
json_t *report_of_plan(const struct context *context);

const char *exit_reason_name(enum exit_reason reason);

/* For a report's `configuration`: PATH from "." or "~" where it can be, since a baseline is
 * compared on other machines. PATH is absolute, or as a profile gives it. */
const char *report_portable_path(const struct context *context, const char *path);
