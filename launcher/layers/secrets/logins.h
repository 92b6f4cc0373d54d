/* A kept home is there to keep things, so nothing in it is masked. A login that is saved in it is
 * scored, as a granted one is. */
#pragma once

#include "launcher/survey/survey.h"

/* Has the probe try each login in the home that is kept at FILES, and shown at INSIDE. */
int logins_note(struct pool *pool, struct survey *survey, const char *files, const char *inside,
                struct error *err);
