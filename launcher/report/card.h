/* What every format reads from a score card. A card is a JSON report, or anything of that shape: a
 * fingerprint's explanation, or a product's entry. It may come from a file, so any field may be
 * missing or of the wrong type, and every text is untrusted. */
#pragma once

#include "launcher/core/score_card.h"
#include "probe/score/threats.h"

/* The level under KEY, or DASH. */
int json_level_at(const json_t *object, const char *key);
const char *level_text(int level); /* "3" or "-" */

const char *card_name(struct pool *pool, const json_t *card);
const json_t *card_layer(const json_t *card, enum layer layer);
const json_t *card_checks(const json_t *card, enum layer layer);
struct fingerprint card_fingerprint(const json_t *card);
/* As the taxonomy writes it: strength.granularity. */
struct notation card_score(const json_t *card, enum layer layer);
const char *card_strength_name(const json_t *card, enum layer layer);
/* "" for none. */
const char *card_mechanism(const json_t *card, enum layer layer);
/* How many checks held, of those that apply: "13/14", or "" if none does. */
struct notation card_held(const json_t *card, enum layer layer);

/* Whether it is the report of a sandbox that could not be built, and so was never measured. */
bool card_is_refusal(const json_t *card);
bool card_misses_target(const json_t *card);
bool layer_misses_target(const json_t *card, enum layer layer);
/* Why the card fails: it misses its target, or is weaker than a baseline. */
strings target_failures(struct pool *pool, const json_t *card);
strings baseline_failures(struct pool *pool, const json_t *card);
bool card_fails(const json_t *card);

struct fact {
    const char *label;
    const char *text;
};
typedef LIST(struct fact) fact_list;

/* What is said of the sandbox as a whole: its subject, fingerprint, target, evidence and exits. */
fact_list card_facts(struct pool *pool, const json_t *card);
const char *exit_describe(struct pool *pool, const json_t *way);
const char *coverage_mark(enum coverage coverage); /* "●" */

/* Whether it was breached or inconclusive. */
bool check_blocks(const json_t *check);
/* Whether it also is a reason why the card fails. A breach in a layer that meets its target, or
 * has none, is not. */
bool check_fails(const json_t *card, enum layer layer, const json_t *check);
/* Whether it blocks and should be listed. If no limit was asked for or found, the checks of L2
 * are not. */
bool check_is_news(const json_t *card, enum layer layer, const json_t *check);
/* For a check that blocks: what that means, and what would fix it (remedies.c). */
const char *check_meaning(const json_t *check);
const char *check_fix(const json_t *check);
