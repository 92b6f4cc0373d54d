/* A profile, with every section but `extends`, which would read other files. */
#include "launcher/engine/modules.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct host host = {.home = "/nonexistent"};
    SCOPED(pool_free) struct pool pool = {0};
    struct error err = {0};
    struct node root;
    if (document_parse(&pool, "p.yaml", (const char *)data, size, &root, &err) < 0 ||
        profile_apply(&pool, &host, profile_new(&pool, modules), &root, "/nonexistent", &err) < 0)
        require(err.text[0]);
    return 0;
}
