/* `--continue`: a run that goes on from the changes of an earlier one, in the same stage. */
#pragma once

#include "launcher/modules/staging/stage.h"

/* Makes the open STAGE ready to be mounted again. NEXT describes the new run, as for stage_create.
 */
int stage_resume(struct stage *stage, const struct stage *next, struct error *err);
