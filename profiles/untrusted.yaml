# For code that may be hostile. It extends nothing, so no grant in your own default reaches it.
version: 1
description: The highest level of every layer; changes are only proposed

# L3:4  the workspace is copy-on-write; `astbox diff` shows the changes, and `apply` lands them
# L6:3  there is no exit, and `apply` lands no protected path
target: L1:3/L2:3/L3:4/L4:4/L5:4/L6:3/L7:3

# The host's package caches show what else you work on, and differ from one machine to the next.
no_caches: true
