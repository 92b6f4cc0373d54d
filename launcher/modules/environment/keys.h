#pragma once

#include "launcher/modules/environment/environment.h"

extern const struct key environment_keys[];
