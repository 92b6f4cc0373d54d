/* astbox-needs says what a file of a toolchain refers to. Each request is a record with a
 * needs_request and the open file, and is answered by a record with a list of strings. */
#pragma once

enum needs_request {
    /* A program's interpreter or loader, and its run paths, in which $ORIGIN is as it was written.
     */
    NEEDS_OF_PROGRAM,
    /* The directory of the Python that a pyvenv.cfg names. */
    NEEDS_OF_VENV,
    /* The lines of a mise.toml that choose versions, less any that holds a secret. */
    NEEDS_VERSIONS,
};

enum {
    MAX_NEEDS_FILE_BYTES = 64 * 1024, /* so much of a text file is read, and of a run path */
    MAX_NEEDS_ANSWER_BYTES = 1024 * 1024,
};

/* The helper's main. It needs only CONFINE_DESCRIPTORS. */
int needs_reader_main(void *unused, int channel);
