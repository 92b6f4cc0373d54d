#include "launcher/report/saved.h"

#include "launcher/report/card.h"

static int check_level(const json_t *layer, const char *key, int most, struct error *err)
{
    const json_t *value = json_object_get(layer, key);
    int level = json_level_at(layer, key);
    if (value && !json_is_null(value) && (level == DASH || level > most))
        return fail_input(err, "%s must be null or a whole number from 0 to %d", key, most);
    return 0;
}

static int check_list(const json_t *object, const char *key, size_t most, struct error *err)
{
    const json_t *list = json_object_get(object, key);
    if (list && !json_is_array(list))
        return fail_input(err, "%s must be a list", key);
    if (json_array_size(list) > most)
        return fail_input(err, "%s has more than %zu entries", key, most);
    return 0;
}

static int check_layers(const json_t *report, struct error *err)
{
    for (int index = 0; index < LAYER_COUNT; index++) {
        const json_t *layer = card_layer(report, index);
        if (!json_object_get(layer, "strength"))
            return fail_input(err, "layers.%s has no strength", layer_id(index));
        if (check_level(layer, "strength", MAX_STRENGTH, err) < 0 ||
            check_level(layer, "target", MAX_STRENGTH, err) < 0 ||
            check_level(layer, "granularity", MAX_GRANULARITY, err) < 0 ||
            check_list(layer, "checks", SAVED_MAX_ENTRIES, err) < 0)
            return fail_within(err, "layers.%s", layer_id(index));
    }
    return 0;
}

static int check_configuration(const json_t *configuration, struct error *err)
{
    if (json_object_size(json_object_get(configuration, "paths")) > SAVED_MAX_PATHS)
        return fail_input(err, "paths has more than %d entries", SAVED_MAX_PATHS);
    json_t *routes = json_object_get(configuration, "credentials");
    const char *name = NULL;
    const json_t *route = NULL;
    json_object_foreach(routes, name, route)
    {
        if (check_list(route, "endpoints", SAVED_MAX_RULES, err) < 0)
            return -1;
    }
    if (check_list(configuration, "requests", SAVED_MAX_RULES, err) < 0 ||
        check_list(configuration, "commands", SAVED_MAX_RULES, err) < 0 ||
        check_list(configuration, "tripwires", SAVED_MAX_RULES, err) < 0 ||
        check_list(configuration, "hide", SIZE_MAX, err) < 0)
        return -1;
    return check_list(configuration, "tools", SIZE_MAX, err);
}

static int check_report(const json_t *report, struct error *err)
{
    const json_t *schema = json_object_get(report, "schema");
    if (!json_is_integer(schema) || !*json_text_at(report, "fingerprint"))
        return fail_input(err, "not a report; 'astbox verify --format json' writes one");
    if (json_integer_value(schema) != REPORT_SCHEMA)
        return fail_input(err, "its schema is %lld, and this version of astbox reads only %d",
                          json_integer_value(schema), REPORT_SCHEMA);
    if (check_layers(report, err) < 0 || check_list(report, "exits", SIZE_MAX, err) < 0 ||
        check_list(report, "failures", SAVED_MAX_ENTRIES, err) < 0)
        return -1;
    if (check_configuration(json_object_get(report, "configuration"), err) < 0)
        return fail_within(err, "configuration");
    struct fingerprint levels = card_fingerprint(report);
    if (!streq(json_text_at(report, "fingerprint"), fingerprint_format(&levels).text))
        return fail_input(err, "its fingerprint is '%.64s', but its layers say %s",
                          json_text_at(report, "fingerprint"), fingerprint_format(&levels).text);
    return 0;
}

int report_parse(const struct saved_file *file, json_t **report, struct error *err)
{
    const char *path = file->path;
    json_error_t problem;
    SCOPED_JSON loaded = json_loadb(file->bytes, file->length, JSON_REJECT_DUPLICATES, &problem);
    if (!loaded)
        return fail_input(err, "%s:%d: %s; expected a report, as '--format json' writes it", path,
                          problem.line, problem.text);
    if (check_report(loaded, err) < 0)
        return fail_within(err, "%s", path);
    struct fingerprint levels = card_fingerprint(loaded);
    json_put(loaded, "threats", json_threats(&levels));
    *report = json_incref(loaded);
    return 0;
}
