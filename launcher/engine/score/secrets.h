/* Runs astbox's own search for secrets from astbox-probe, so that it sees just what the external
 * sandbox shows. */
#pragma once

#include "probe/checks/mount_walk.h"

secret_finder score_find_secrets;
