/* URLs as a snapshot holds them: in one spelling, and with no credential. */
#pragma once

#include "common/url.h"

/* QUERY is empty or starts with '?'. */
const char *url_of_request(struct pool *pool, bool tls, struct destination to, const char *path,
                           const char *query);

/* TEXT without the logins of its URLs, and with a digest in place of each parameter's value that
 * looks secret. The result stays as it is if it is passed again, so a replay finds the same entry
 * whether it is asked with the secret, or by a stored redirect. */
const char *url_redact(struct pool *pool, const char *text);
