/* The confined process that makes the search before a run. */
#pragma once

#include "launcher/layers/secrets/scan.h"

_Noreturn void scanner_main(const struct scan_request *request, int channel);
