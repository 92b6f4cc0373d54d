/* Notices the decoy credential of a tripwire in a request. */
#pragma once

#include "programs/proxy/proxy.h"

/* Whether the request's head has the decoy's key in it. Its body is not looked at. */
bool request_shows_decoy(const struct connection *connection);
