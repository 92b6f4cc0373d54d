/* astbox why --save-profile: the run's own profile and flags, with the grants that it lacked. */
#include <yaml.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/cli/project.h"
#include "launcher/cli/report_file.h"
#include "launcher/cli/why.h"
#include "launcher/core/library.h"
#include "launcher/core/module.h"
#include "launcher/modules/agent/agent.h"
#include "launcher/modules/blocks/remedy.h"

struct draft {
    struct invocation *invocation;
    const struct run_label *run;
    key_list keys;
    json_t *document;
    struct fingerprint target;
    setting_list unsaved; /* the run's flags that no key stands for */
    strings granted;
    json_t *left_out;
    bool is_projects;
};

static json_t *member(json_t *object, const char *name, json_t *(*make)(void))
{
    if (!json_object_get(object, name))
        json_put(object, name, make());
    return json_object_get(object, name);
}

static void put(struct draft *draft, const char *key, enum key_form form, const char *value)
{
    const char *dot = strchr(key, '.');
    json_t *section = draft->document;
    if (dot)
        section = member(section, pool_copy_n(draft->invocation->pool, key, (size_t)(dot - key)),
                         json_object);
    const char *name = dot ? dot + 1 : key;
    if (form != KEY_LIST) {
        json_put(section, name, form == KEY_SWITCH ? json_true() : json_text(value));
        return;
    }
    const json_t *earlier = NULL;
    json_each(earlier, json_object_get(section, name)) {
        if (streq(json_text_of(earlier), value))
            return;
    }
    json_add(member(section, name, json_array), json_text(value));
}

/* A remedy only ever lowers a level, so of two the lower is the one that was asked for. */
static bool lower_target(struct draft *draft, const char *text)
{
    struct fingerprint named;
    if (fingerprint_parse(text, &named, &(struct error){0}) < 0)
        return false;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        int *level = &draft->target.strength[layer];
        if (named.strength[layer] != DASH && (*level == DASH || named.strength[layer] < *level))
            *level = named.strength[layer];
    }
    put(draft, "target", KEY_TEXT, fingerprint_format_target(&draft->target).text);
    return true;
}

/* Returns false if no key does what the flag does. */
static bool add_flag(struct draft *draft, const char *flag, const char *value)
{
    /* These keys take more than their flags do, so the modules list them apart. */
    static const struct key lists[] = {
        {"credentials", .flag = "--credential"},
        {"filesystem.read", .flag = "--read"},
        {"filesystem.write", .flag = "--write"},
    };
    if (streq(flag, "--target"))
        return lower_target(draft, value);
    array_each(list, lists) {
        if (streq(flag, list->flag)) {
            put(draft, list->name, KEY_LIST, value);
            return true;
        }
    }
    if (streq(flag, "--rootfs") && value[0] != '/') /* a profile's starts elsewhere */
        return false;
    list_each(bound, draft->keys) {
        const struct key *key = bound->key;
        if (key->name && key->flag && streq(key->flag, flag)) {
            put(draft, key->name, key->form, value);
            return true;
        }
    }
    return false;
}

static bool grants(const struct draft *draft, const json_t *option, const char *path)
{
    struct invocation *invocation = draft->invocation;
    const char *granted = NULL;
    struct resolved place;
    return streq(json_text_at(option, "flag"), "--read") &&
           host_expand(invocation->pool, &invocation->host, draft->run->workspace,
                       json_text_at(option, "value"), &granted, &(struct error){0}) == 0 &&
           resolve_existing(invocation->pool, granted, &place) && streq(place.path, path);
}

/* Takes the run's `--read PATH` out of OPTIONS. Returns false if a profile has that grant. */
static bool drop_grant(struct draft *draft, json_t *options, const char *path)
{
    const json_t *option = NULL;
    bool is_found = false;
    json_each(option, options) {
        if (grants(draft, option, path)) {
            json_put((json_t *)option, "is_replaced", json_true());
            is_found = true;
        }
    }
    return is_found;
}

static void add_block(struct draft *draft, const json_t *block, json_t *options)
{
    struct pool *pool = draft->invocation->pool;
    const json_t *words = json_object_get(block, "flags");
    const char *replaced = json_text_at(block, "replaces");
    const char *obstacle = json_text_at(block, json_array_size(words) ? "not_saved" : "reason");
    if (!*obstacle && *replaced && !drop_grant(draft, options, replaced))
        obstacle = "a profile grants it read-only, so change it there";
    if (*obstacle) {
        json_add(draft->left_out,
                 json_pack("{so so}", "subject", json_text(json_text_at(block, "subject")),
                           "reason", json_text(obstacle)));
        return;
    }
    for (size_t i = 0; i + 1 < json_array_size(words); i += 2) {
        struct setting flag = {json_text_of(json_array_get(words, i + 1)),
                               json_text_of(json_array_get(words, i))};
        if (add_flag(draft, flag.origin, flag.value) && !streq(flag.origin, "--target"))
            strings_add_once(pool, &draft->granted,
                             remedy_quote_flags(pool, &(setting_list){&flag, 1}));
    }
}

/* A project's profile is added to every run there, whichever agent or command that is for. */
static bool is_implied(const struct draft *draft, const char *profile)
{
    return draft->is_projects &&
           (streq(profile, LIBRARY_DEFAULT) || starts_with(profile, AGENT_PROFILE_PREFIX));
}

static void fill(struct draft *draft, const json_t *stored)
{
    json_t *options = json_object_get(stored, "options");
    const json_t *item = NULL;
    json_put(draft->document, "version", json_integer(PROFILE_VERSION));
    json_each(item, json_object_get(stored, "profiles")) {
        if (!is_implied(draft, json_text_of(item)))
            put(draft, "extends", KEY_LIST, json_text_of(item));
    }
    json_each(item, json_object_get(stored, "blocks"))
        add_block(draft, item, options);
    if (json_object_get(draft->document, "target"))
        list_add(draft->invocation->pool, draft->granted,
                 pool_format(draft->invocation->pool, "--target %s",
                             json_text_at(draft->document, "target")));
    json_each(item, options) {
        const char *flag = json_text_at(item, "flag");
        bool is_whole = !json_is_true(json_object_get(item, "is_cut"));
        if (!json_object_get(item, "is_replaced") &&
            !(is_whole && add_flag(draft, flag, json_text_at(item, "value"))))
            list_add(draft->invocation->pool, draft->unsaved,
                     (struct setting){json_text_at(item, "value"), flag});
    }
}

/* Every text is quoted, so that no name can be read as anything but a name. */
static int add_node(yaml_document_t *yaml, const json_t *value)
{
    if (json_is_array(value)) {
        int list = yaml_document_add_sequence(yaml, NULL, YAML_BLOCK_SEQUENCE_STYLE);
        const json_t *item = NULL;
        json_each(item, value)
            (void)yaml_document_append_sequence_item(yaml, list, add_node(yaml, item));
        return list;
    }
    if (json_is_object(value)) {
        int map = yaml_document_add_mapping(yaml, NULL, YAML_BLOCK_MAPPING_STYLE);
        const char *name = NULL;
        json_t *item = NULL;
        json_object_foreach((json_t *)value, name, item)
        {
            int key = yaml_document_add_scalar(yaml, NULL, (yaml_char_t *)name, -1,
                                               YAML_ANY_SCALAR_STYLE);
            (void)yaml_document_append_mapping_pair(yaml, map, key, add_node(yaml, item));
        }
        return map;
    }
    SCOPED(pool_free) struct pool pool = {0};
    const char *text = json_is_string(value) ? json_string_value(value)
                       : json_is_true(value)
                           ? "true"
                           : pool_format(&pool, "%jd", (intmax_t)json_integer_value(value));
    return yaml_document_add_scalar(yaml, NULL, (yaml_char_t *)text, -1,
                                    json_is_string(value) ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                                          : YAML_PLAIN_SCALAR_STYLE);
}

static int append(void *out, unsigned char *bytes, size_t length)
{
    buf_add_n(out, (const char *)bytes, length);
    return 1;
}

static void render_yaml(struct buf *out, const json_t *document)
{
    yaml_document_t yaml;
    yaml_emitter_t emitter;
    if (!yaml_document_initialize(&yaml, NULL, NULL, NULL, 1, 1) ||
        !yaml_emitter_initialize(&emitter))
        out_of_memory();
    yaml_emitter_set_output(&emitter, append, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    if (!add_node(&yaml, document) || !yaml_emitter_dump(&emitter, &yaml))
        out_of_memory();
    yaml_emitter_delete(&emitter);
}

/* What it extends may be gone by now, or have been a pipe. */
static int check_loads(struct invocation *invocation, const char *path, const struct buf *text)
{
    struct library library = {.pool = invocation->pool, .host = &invocation->host};
    const struct profile_source source = {path, NULL, text->data, text->length};
    if (library_add_source(&library, &source, &invocation->error) < 0 ||
        library_apply(&library, profile_new(invocation->pool, invocation->modules),
                      &invocation->error) < 0)
        return fail_within(&invocation->error, "the profile was not saved, as it would not load");
    return 0;
}

static int write_new(const struct report_file *file, const struct buf *text, struct error *err)
{
    if (file->stream >= 0 ? fd_write_all(file->stream, text->data, text->length) == 0
                          : file_create(file->dir, path_name(file->path), DEFFILEMODE, text->data,
                                        text->length) == 0)
        return 0;
    if (errno == EEXIST)
        return fail_input(err, "%s exists, and is never replaced; name a new file", file->path);
    return fail_errno(err, "cannot write %s", file->path);
}

static json_t *json_saved(struct draft *draft, const char *path)
{
    struct pool *pool = draft->invocation->pool;
    setting_list options = {0};
    list_add(pool, options, (struct setting){path, "--profile"});
    list_each(flag, draft->unsaved)
        list_add(pool, options, *flag);
    return json_pack("{so so sO so}", "path", json_text(path), "granted",
                     json_texts(&draft->granted), "left_out", draft->left_out, "options",
                     json_text(remedy_quote_flags(pool, &options)));
}

json_t *why_save_profile(struct invocation *invocation, const struct run_label *run,
                         const json_t *stored)
{
    struct pool *pool = invocation->pool;
    SCOPED(report_file_close) struct report_file file = REPORT_FILE_UNSET;
    if (report_file_open(pool, &invocation->host, run->workspace,
                         option_value(invocation, OPTION_SAVE_PROFILE), &file,
                         &invocation->error) < 0) {
        (void)fail_within(&invocation->error, "--save-profile");
        return NULL;
    }
    SCOPED_JSON document = json_object();
    SCOPED_JSON left_out = json_array();
    struct draft draft = {invocation,
                          run,
                          profile_new(pool, invocation->modules)->keys,
                          document,
                          fingerprint_blank(),
                          .left_out = left_out,
                          .is_projects = streq(path_name(file.path), PROJECT_PROFILE)};
    fill(&draft, stored);

    SCOPED(buf_free) struct buf text = {0};
    buf_add(&text,
            "# From 'astbox why': a run's own profile and flags, and what it was refused.\n");
    render_yaml(&text, document);
    if (check_loads(invocation, file.path, &text) < 0 ||
        write_new(&file, &text, &invocation->error) < 0)
        return NULL;
    return json_saved(&draft, file.path);
}
