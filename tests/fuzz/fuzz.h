/* What the fuzz targets share. Each is one function, which libFuzzer or replay.c calls. */
#pragma once

#include <stdint.h>

#include "common/buf.h"
#include "common/error.h"
#include "common/fd.h"
#include "common/pool.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert, no build leaves it out. */
#define require(condition) ((condition) ? (void)0 : require_failed(__FILE__, __LINE__, #condition))
_Noreturn void require_failed(const char *file, int line, const char *condition);

/* An input of several parts has a line of two dashes between them. */
struct input {
    const uint8_t *data;
    size_t size;
};

struct input input_next_part(struct input *rest);
struct input input_next_bytes(struct input *rest, size_t most);
/* The next byte, or 0 at the end. */
uint8_t input_next_byte(struct input *rest);
/* Fills MESSAGE from REST, and with zeros when that runs out. */
void input_next_message(struct input *rest, void *message, size_t size);

/* Followed by a NUL. */
char *input_as_text(struct pool *pool, const uint8_t *data, size_t size);
/* In memory, and open at its start. */
int input_as_file(const void *data, size_t size);
const char *path_of_fd(struct pool *pool, int fd);

/* An empty directory, the same at each call, which is removed at exit. */
int scratch_dir(void);

bool is_same(const struct buf *left, const struct buf *right);
/* Whether TEXT holds nothing that a terminal would act on, but the ends of lines. */
bool is_inert(const struct buf *text);
