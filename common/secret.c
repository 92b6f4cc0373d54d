#include "common/secret.h"

#include "common/policies.h"
#include "common/secret_text.h"
#include "common/text.h"
#include "common/url.h"

const char *secret_find_login(const char *text, size_t *length)
{
    enum {
        SHORTEST_TOKEN = 20
    };
    for (struct url url; url_find(text, " \t\n\"'", &url); text = url.authority) {
        if (!url_has_login(&url))
            continue;
        const char *start = url.authority;
        size_t span = (size_t)(url.host - 1 - start);
        const char *colon = memchr(start, ':', span);
        if (colon && starts_with(colon + 1, SECRET_PLACEHOLDER_PREFIX))
            continue;
        if (colon || span >= SHORTEST_TOKEN) {
            *length = span + 1;
            return start;
        }
    }
    return NULL;
}

bool secret_in_value(const char *value)
{
    size_t length = 0;
    struct secret_search search = {value, value, value + strlen(value), .is_settings = true};
    return text_matches(value, policy_secret_values) || secret_find_login(value, &length) ||
           secret_next(&search, &(struct secret){0});
}

bool secret_in_variable(const char *entry)
{
    size_t name_length = strcspn(entry, "=");
    const char *value = entry + name_length + (entry[name_length] == '=');
    if (!*value || starts_with(value, SECRET_PLACEHOLDER_PREFIX))
        return false;
    SCOPED(buf_free) struct buf name = {0};
    buf_add_n(&name, entry, name_length);
    return text_matches(buf_text(&name), policy_secret_variables) || secret_in_value(value);
}
