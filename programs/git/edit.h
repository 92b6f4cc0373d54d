/* Changes to a configuration file that leave the rest of it as its owner wrote it. */
#pragma once

#include "programs/git/config.h"

bool git_settings_contain(const git_settings *settings, const struct git_setting *wanted);

/* Writes TEXT to OUT without the settings in REMOVED, and with those in ADDED at its end. Returns
 * false if the result would say anything else, as when a value to remove runs over two lines. */
bool git_config_edit(struct pool *pool, const char *text, const git_settings *removed,
                     const git_settings *added, struct buf *out);
