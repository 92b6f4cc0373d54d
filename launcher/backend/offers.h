/* Short names for the back ends' tables of offers. */
#pragma once

#include "launcher/core/mechanisms.h"

#define L1 LAYER_COMPUTE
#define L2 LAYER_RESOURCES
#define L3 LAYER_FILESYSTEM
#define L4 LAYER_NETWORK
#define L5 LAYER_CREDENTIALS
#define L6 LAYER_ACTIONS
#define L7 LAYER_AUDIT

/* Why a level needs another. */
#define UNDONE "a process that can take over astbox could undo it"
#define SOCKET_FILES "the host's Unix sockets are files"
#define SEAL_KEY "the key that seals the record is a file"
#define KEY_FILES "credentials are kept in files"
#define EXEC_WATCH "watching exec takes no_new_privs"
