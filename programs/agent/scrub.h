/* Takes the secrets out of the user's files for an agent. */
#pragma once

#include <jansson.h>

#include "common/buf.h"
#include "common/secret.h"

#define SCRUB_PLACEHOLDER SECRET_PLACEHOLDER_PREFIX "secret"

/* Whatever its name says, TEXT is no secret: it is a boolean, say, or only names a variable. */
bool scrub_is_never_secret(const char *text);

/* For prose and scripts: each secret that policies/secrets.list knows becomes a placeholder. */
void scrub_text(struct buf *out, const char *text);

/* Settings are where keys are kept, so this also removes whatever may be one: by its name, by the
 * word before it, by looking random, or by being a bare argument or the value of a variable or a
 * header. */
void scrub_settings(json_t *settings);
