# For an eval that must be air-gapped. Give it its packages with --snapshot.
version: 1
description: No way out, and the workspace's changes staged for review
extends: default

# L3:4  the workspace is copy-on-write: `astbox diff last` shows what changed
target: L3:4

# The target is not met if there is any exit: a credential route, an allowed host or a socket.
no_exits: true

# The host's package caches show what else you work on, and differ from one machine to the next.
no_caches: true
