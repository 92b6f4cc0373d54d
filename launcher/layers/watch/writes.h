/* Reads which name a call of the command's is about to write or make, and claims it. Nothing is
 * allowed or refused here: it only lets the monitor of secrets tell who wrote a file. */
#pragma once

#include <linux/seccomp.h>

#include "launcher/layers/watch/watcher.h"

bool call_writes_a_name(int number);

/* A call that is bound to fail gets no claim. */
void claim_call(const struct watcher *watcher, const struct seccomp_notif *call);
