/* Published ports: the host's loopback can reach a server inside the sandbox. */
#pragma once

#include "launcher/core/module.h"

extern const struct module publish_module;
