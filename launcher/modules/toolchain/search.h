/* The search for toolchains. It lists paths, and module.c shows those that are there. */
#pragma once

#include "common/helper.h"
#include "launcher/core/context.h"
#include "programs/toolchain/protocol.h"

/* astbox-needs, which starts when it is first asked. */
struct needs_reader {
    struct helper helper;
    struct error *err;
    bool has_failed; /* from then on every answer is empty */
};

struct search {
    struct context *context;
    struct pool *pool;
    struct needs_reader reader;
    strings managers; /* the lines of [toolchains] that apply, by their first word */
    strings known;    /* the paths that those give */
    strings prefixes; /* the installations that have been listed */
    strings paths;    /* everything else */
    strings followed; /* so that nothing is followed twice */
    strings personal; /* the [personal-folders], without links */
    strings stores;   /* without links; filled in when first needed */
};

/* reader_client.c. PATH has no links. A file that cannot be read needs nothing. */
strings needs_ask(struct needs_reader *reader, struct pool *pool, enum needs_request request,
                  const char *path);

/* managers.c: the tools that policies/toolchains.list knows by their place. */

/* Lists those that are shown whatever PATH is. */
void managers_list_usual(struct search *search);
/* Lists the one that holds PATH, and returns whether there is one. */
bool managers_list(struct search *search, const char *path);
/* The directory of [toolchain-stores] that holds PATH, or NULL. */
const char *managers_store_of(struct search *search, const char *path);
/* Tells each tool that is shown where it is, if it would look elsewhere, and which version the
 * caller's shell has chosen. */
void managers_set_variables(struct context *context);

/* installations.c. Lists what must be shown for PLACE, a program or a directory of programs or
 * libraries, to work. Looks no higher than TOP. Returns the top of the installation if
 * [installations] knows its kind, and otherwise NULL. */
const char *installation_list(struct search *search, const struct resolved *place, const char *top);
/* Whether DIR has an entry NAME, of any kind. */
bool search_finds(struct search *search, const char *dir, const char *name);

/* follow.c. Paths are absolute. */
void follow_path_entry(struct search *search, const char *entry);
void follow_venv(struct search *search, const char *dir);
/* Whether a workload could have made a link on the way to PLACE, in this workspace or another. */
bool has_planted_link(struct search *search, const struct resolved *place);
