/* Tells whether one file is a secret, by its name and by what it holds. */
#pragma once

#include "programs/scan/protocol.h"

typedef void secret_visitor(void *context, const struct secret *secret);

bool name_is_secret(const char *name);
/* Whether files of this name are secret only with a key or a login in them. */
bool name_needs_content(const char *name);

/* What the open file called NAME holds between FROM and SIZE, or -1 with errno. With VISIT it reads
 * on past the first secret, and passes on each one that it can point to. */
int classify_content(int fd, off_t from, off_t size, const char *name, secret_visitor *visit,
                     void *context);

/* The same, for text in memory that ends with a NUL. */
enum secret_kind classify_text(const char *text, size_t length, const char *name,
                               secret_visitor *visit, void *context);

/* Whether the secret of that KIND in the file at PATH belongs to a test. */
bool is_test_fixture(const struct scan_root *root, const char *path, enum secret_kind kind,
                     bool is_in_repository);
