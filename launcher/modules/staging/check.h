/* What overlayfs cannot do is refused here, with a reason, where the kernel would say EINVAL. */
#pragma once

#include "launcher/core/context.h"

/* Checks the staged directories and the image, as both are lower layers. */
int staging_check_layers(struct context *context, struct error *err);
