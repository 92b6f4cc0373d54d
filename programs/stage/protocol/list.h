/* The list of changes, as it is stored in a stage. */
#pragma once

#include "programs/stage/protocol/changes.h"

/* NAME is a file in the stage's directory. Derived changes are left out. */
int changes_store(const struct stage *stage, const char *name, const change_list *changes,
                  struct error *err);
/* The list has no room to grow. */
int changes_load(const struct stage *stage, const char *name, change_list *changes,
                 struct error *err);
