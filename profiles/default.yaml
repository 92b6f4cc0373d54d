# What `astbox run` builds when it is given no --profile. A layer that a target or another
# profile leaves unnamed keeps its level from here.
version: 1
description: Offline, with the workspace writable and no secret in reach

# L1:3  its own namespaces, no capabilities, and an allow-list of system calls
# L3:3  a fresh root: the system read-only, the workspace writable, a private home and /tmp
# L4:4  no network device but a private loopback
# L5:4  an allow-listed environment, no credential files, and the workspace's secrets masked
target: L1:3/L3:3/L4:4/L5:4
