/* Stands in for libFuzzer: gives a target each file of a directory, whole and then cut short. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

enum {
    MAX_INPUT_BYTES = 1 << 20,
    CUTS = 16
};

/* From a copy of just that size, so that the sanitizers see a read past its end. */
static void try_start_of(const struct buf *input, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    (void)LLVMFuzzerTestOneInput(memcpy(pool_alloc(&pool, size), buf_text(input), size), size);
}

int main(int argc, char **argv)
{
    SCOPED_DIR corpus = argc == 2 ? opendir(argv[1]) : NULL;
    size_t count = 0;
    for (const struct dirent *file = NULL; corpus && (file = dir_next(corpus)); count++) {
        SCOPED(buf_free) struct buf input = {0};
        (void)fprintf(stderr, "%s\n", file->d_name);
        require(file_read(dirfd(corpus), file->d_name, MAX_INPUT_BYTES, &input) == 0);
        for (size_t cut = 0; cut <= CUTS; cut++)
            try_start_of(&input, input.length * (CUTS - cut) / CUTS);
    }
    if (count == 0)
        (void)fputs("name one folder, with inputs in it\n", stderr);
    return count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
