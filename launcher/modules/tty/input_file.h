/* A file as standard input. The caller's descriptor would let the command change the file's mode,
 * times and attributes, or open it again for writing through /proc/self/fd. */
#pragma once

#include <sys/stat.h>

/* Returns a seekable descriptor with the contents of FD, through which the file cannot be changed,
 * or -1 if there is no way to make one. STATUS is FD's. */
int input_file_open(int fd, const struct stat *status);
