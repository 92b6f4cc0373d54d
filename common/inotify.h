#pragma once

/* Closes *FD, an inotify descriptor or -1, and sets it to -1. The last close of an instance with
 * watches waits for SRCU grace periods, often for 15 ms. Where it can, this leaves that close to a
 * kernel worker, and returns at once. */
void inotify_close(int *fd);
