/* What init, which mounts a stage's overlays, shares with the code that reads them afterwards. */
#pragma once

#include <sys/stat.h>

/* The layout of the directory that holds the overlays: N/STAGE_UPPER for the Nth. */
#define STAGE_LAYERS "layers"
#define STAGE_UPPER "upper"
#define OVERLAY_WORK "work" /* beside the upper layer */
/* No setuid or setgid bit is ever staged, compared or applied. */
#define STAGE_MODE_BITS (S_ISVTX | ACCESSPERMS)
