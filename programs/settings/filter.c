#include "programs/settings/filter.h"

#include <fnmatch.h>

#include "common/policies.h"
#include "common/secret.h"
#include "common/text.h"
#include "programs/settings/formats.h"
#include "programs/settings/logins.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum key_kind {
    KEY_MIRROR,
    KEY_PLAIN,
    KEY_CERTIFICATES,
};

/* A key of the policy, or what is left of one further down the tree. */
struct rule {
    enum key_kind kind;
    const char *const *levels; /* ends with NULL */
};
typedef LIST(struct rule) rules;

static rules rules_of(struct pool *pool, const char *tool)
{
    const char *const *lists[] = {[KEY_MIRROR] = policy_mirror_keys,
                                  [KEY_PLAIN] = policy_plain_keys,
                                  [KEY_CERTIFICATES] = policy_certificate_keys};
    rules all = {0};
    const char *start = pool_format(pool, "%s ", tool);
    for (enum key_kind kind = 0; kind < COUNT(lists); kind++) {
        policy_each(line, lists[kind]) {
            if (!starts_with(*line, start))
                continue;
            strings keys = text_split(pool, *line + strlen(start), " ");
            list_each(key, keys)
                list_add(pool, all, (struct rule){kind, text_split(pool, *key, ".").items});
        }
    }
    return all;
}

/* NAME may go on with a default, as Yarn's "NAME:-default" does. */
static const char *variable_value(const struct settings_filter *filter, const char *name)
{
    size_t length = strcspn(name, ":-?");
    const char *bare = pool_copy_n(filter->pool, name, length);
    const char *value = environment_get(filter->environment, bare);
    const char *fallback = strchr(name + length, '-');
    if (!value)
        return fallback ? fallback + 1 : "";
    /* By its name alone, as a URL with a login in it is still wanted for its host. */
    return text_matches(bare, policy_secret_variables) ? SECRET_PLACEHOLDER_PREFIX "token" : value;
}

/* The sandbox lacks the variables, and some tools fail on one that is not set. */
static const char *expand(const struct settings_filter *filter, const char *text)
{
    enum {
        MAX_VALUE_BYTES = 64 * 1024
    };
    SCOPED(buf_free) struct buf out = {0};
    const char *start = NULL;
    const char *end = NULL;
    while (out.length < MAX_VALUE_BYTES && (start = strstr(text, "${")) &&
           (end = strchr(start, '}'))) {
        const char *name = pool_copy_n(filter->pool, start + 2, (size_t)(end - start) - 2);
        buf_add_n(&out, text, (size_t)(start - text));
        buf_add(&out, variable_value(filter, name));
        text = end + 1;
    }
    return pool_format(filter->pool, "%s%s", buf_text(&out), text);
}

static json_t *filter_text(const struct settings_filter *filter, enum key_kind kind,
                           const char *text)
{
    text = expand(filter, text);
    if (kind == KEY_MIRROR)
        return json_string(logins_remove(filter->pool, text));
    if (kind == KEY_CERTIFICATES && (*text == '/' || starts_with(text, "~/")))
        return json_string(filter->place_certificates(filter->data, text));
    return secret_in_value(text) || strpbrk(text, "\r\n") ? NULL : json_string(text);
}

static json_t *filter_value(const struct settings_filter *filter, const rules *open, json_t *value);

static json_t *filter_object(const struct settings_filter *filter, const rules *open,
                             json_t *object)
{
    json_auto_t *kept = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        rules inner = {0};
        list_each(rule, *open) {
            if (*rule->levels && fnmatch(*rule->levels, key, FNM_CASEFOLD) == 0)
                list_add(filter->pool, inner, (struct rule){rule->kind, rule->levels + 1});
        }
        /* Where one URL is mapped to another, the key can hold a login too. */
        const char *name = strstr(key, "://") ? logins_remove(filter->pool, key) : key;
        if (inner.count > 0 && !secret_in_value(name))
            json_object_set_new(kept, name, filter_value(filter, &inner, value));
    }
    return json_object_size(kept) > 0 ? json_incref(kept) : NULL;
}

/* Returns NULL if nothing of VALUE is kept. */
static json_t *filter_value(const struct settings_filter *filter, const rules *open, json_t *value)
{
    const struct rule *ending = NULL;
    list_each(rule, *open) {
        if (!*rule->levels && !ending)
            ending = rule;
    }
    if (json_is_object(value))
        return filter_object(filter, open, value);
    if (json_is_array(value)) {
        json_auto_t *kept = json_array();
        for (size_t i = 0; i < json_array_size(value); i++)
            json_array_append_new(kept, filter_value(filter, open, json_array_get(value, i)));
        return ending || json_array_size(kept) > 0 ? json_incref(kept) : NULL;
    }
    if (!ending)
        return NULL;
    return json_is_string(value) ? filter_text(filter, ending->kind, json_string_value(value))
                                 : json_incref(value);
}

const char *settings_filter_file(const struct settings_filter *filter, const char *tool,
                                 const char *format, const struct buf *text, struct buf *out)
{
    static const struct format *const formats[] = {&format_flat, &format_ini, &format_spaced,
                                                   &format_toml, &format_yaml};
    const char *start = buf_text(text);
    if (strlen(start) < text->length)
        return "it is not text in UTF-8";
    start += starts_with(start, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    if (streq(format, "inputrc"))
        inputrc_filter(filter->pool, start, out);
    array_each(each, formats) {
        if (!streq((*each)->name, format))
            continue;
        size_t line = 0;
        json_auto_t *all = (*each)->read(filter->pool, start, &line);
        if (!all)
            return pool_format(filter->pool, "line %zu cannot be parsed", line);
        rules allowed = rules_of(filter->pool, tool);
        json_auto_t *kept = filter_object(filter, &allowed, all);
        if (kept)
            (*each)->write(out, kept);
    }
    return NULL;
}
