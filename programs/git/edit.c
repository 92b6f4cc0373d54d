#include "programs/git/edit.h"

static bool is_same(const struct git_setting *left, const struct git_setting *right)
{
    return streq(left->key, right->key) &&
           (left->value && right->value ? streq(left->value, right->value)
                                        : left->value == right->value);
}

bool git_settings_contain(const git_settings *settings, const struct git_setting *wanted)
{
    list_each(setting, *settings) {
        if (is_same(setting, wanted))
            return true;
    }
    return false;
}

static git_settings parse(struct pool *pool, const char *text)
{
    git_settings settings = {0};
    return git_config_parse(pool, text, strlen(text), &settings) ? settings : (git_settings){0};
}

/* A section's heading goes too, if that leaves nothing under it. */
static void copy_without(struct pool *pool, const char *text, const git_settings *removed,
                         struct buf *out)
{
    const char *heading = "";
    size_t section_start = 0;
    for (size_t length = 0; *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] == '\n';
        const char *line = pool_copy_n(pool, text, length);
        bool is_heading = line[strspn(line, " \t")] == '[';
        git_settings said =
            is_heading ? (git_settings){0} : parse(pool, pool_format(pool, "%s%s", heading, line));
        if (is_heading) {
            heading = line;
            section_start = out->length;
        }
        if (said.count != 1 || !git_settings_contain(removed, said.items))
            buf_add(out, line);
        else if (strchr("[", text[length]) && streq(buf_text(out) + section_start, heading))
            buf_resize(out, section_start);
    }
}

/* Neighbours in one section share a heading, as when git writes them. */
static void append(struct pool *pool, const git_settings *added, struct buf *out)
{
    if (added->count > 0 && out->length > 0 && !ends_with(out->data, "\n"))
        buf_add_char(out, '\n');
    const char *heading = NULL;
    list_each(setting, *added) {
        SCOPED(buf_free) struct buf lines = {0};
        git_config_write(&lines, setting);
        bool is_shared = heading && starts_with(lines.data, heading);
        buf_add(out, lines.data + (is_shared ? strlen(heading) : 0));
        heading = pool_copy_n(pool, lines.data, strcspn(lines.data, "\n") + 1);
    }
}

bool git_config_edit(struct pool *pool, const char *text, const git_settings *removed,
                     const git_settings *added, struct buf *out)
{
    git_settings before = parse(pool, text);
    git_settings wanted = {0};
    list_each(setting, before) {
        if (!git_settings_contain(removed, setting))
            list_add(pool, wanted, *setting);
    }
    list_each(setting, *added)
        list_add(pool, wanted, *setting);

    copy_without(pool, text, removed, out);
    append(pool, added, out);
    git_settings after = parse(pool, buf_text(out));
    bool agrees = after.count == wanted.count && out->length <= GIT_CONFIG_MAX_BYTES;
    for (size_t i = 0; agrees && i < after.count; i++)
        agrees = is_same(&after.items[i], &wanted.items[i]);
    return agrees;
}
