#include "launcher/modules/blocks/note.h"

#include <sched.h>

#include "common/text.h"

#define NOTE_PATH "/run/astbox/README"

static void add_item(struct buf *text, const char *item)
{
    buf_add(text, "  ");
    text_escape(text, item);
    buf_add(text, "\n");
}

static void describe_files(const struct view *view, struct buf *text)
{
    buf_add(text, "\nFiles. Writes last only in:\n");
    list_each(bind, view->binds) {
        if (bind->writable)
            add_item(text, bind->path);
    }
    buf_add(text,
            "The home and /tmp are the sandbox's own. The rest is read-only or absent, and\n"
            "secrets are masked. A refusal reads \"Read-only file system\" or \"No such file\".\n");
}

static void describe_network(const struct spec *spec, struct buf *text)
{
    buf_add(text, "\nNetwork. It reaches its own loopback, and:\n");
    size_t length = text->length;
    list_each(way, spec->exits) {
        if (!streq(way->kind, "port"))
            add_item(text, way->to);
    }
    if (text->length == length)
        add_item(text, "nothing else");
    buf_add(text,
            "A refusal reads \"Could not resolve host\", \"Network is unreachable\" or 403.\n");
}

void note_add(struct context *context)
{
    struct view *view = &context->view;
    bool has_own_network = context->spec.namespaces & CLONE_NEWNET;
    /* Or every `npm test` would be refused a look at the registry. */
    if (has_own_network)
        list_add(context->pool, view->set_variables, "npm_config_update_notifier=false");
    if (!context->spec.has_fresh_root || view_bind_at(view, NOTE_PATH))
        return;

    SCOPED(buf_free) struct buf text = {0};
    buf_add(&text, "This command runs in an astbox sandbox.\n");
    describe_files(view, &text);
    if (has_own_network)
        describe_network(&context->spec, &text);
    buf_format(&text,
               "\nOnly the user can lift a refusal, so do not look for a way round one. Say what\n"
               "you need. Outside, 'astbox why %s' lists each refusal, with the flag that\n"
               "would allow it.\n",
               context->label.id ? context->label.id : "RUN");
    list_add(context->pool, view->generated_files,
             {NOTE_PATH, pool_copy(context->pool, text.data), "a note on the sandbox"});
    list_add(context->pool, view->set_variables, "ASTBOX_NOTE=" NOTE_PATH);
}
