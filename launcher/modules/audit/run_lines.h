/* The fields of the record's lines that are about the run itself, and not about an event. */
#pragma once

#include "launcher/core/context.h"

json_t *start_line_fields(const struct context *context);
json_t *measured_line_fields(const struct context *context);
json_t *end_line_fields(const struct context *context);
