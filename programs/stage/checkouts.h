/* The repositories that were in the sandbox when the run started, as the host has them now. */
#pragma once

#include "programs/git/repository.h"
#include "programs/stage/protocol/changes.h"

/* One for each git directory. Those of one repository are next to each other. */
typedef LIST(struct git_repository) checkout_list;

checkout_list checkouts_find(const struct stage *stage);
/* The part of ALL, from FIRST on, that belongs to one repository. */
checkout_list checkouts_of_repository(const checkout_list *all, size_t first);
/* The innermost whose working tree holds PATH, or NULL. */
const struct git_repository *checkouts_holding(const checkout_list *all, const char *path);

/* The bytes in an object's id. */
size_t checkout_hash_size(const struct git_repository *checkout);
