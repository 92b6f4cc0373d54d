/* In astbox-project: what a project's profile asks for, in words. Every key is shown, whether or
 * not it has a verb here. What matters most comes last, next to the question. */
#include "common/text.h"
#include "launcher/cli/project.h"
#include "launcher/engine/modules.h"
#include "launcher/report/print.h"

static const struct verb {
    const char *key;
    const char *text; /* NULL for a key that asks for nothing itself */
} verbs[] = {
    {"$schema", NULL},
    {"version", NULL},
    {"description", NULL},
    {"filesystem.read", "reads"},
    {"filesystem.write", "writes"},
    {"filesystem.hide", "hides"},
    {"network.allow", "connects to"},
    {"network.resolve", "resolves"},
    {"env.pass", "passes the variable"},
    {"env.set", "sets"},
    {"credentials", "uses the credential"},
    {"actions", "has the rule"},
    {"respond", "has the tripwire"},
    {"publish", "publishes the port"},
    {"devices", "opens the device"},
    {"home", "keeps the home"},
};

struct review {
    struct pool *pool;
    const struct library_entry *entry;
    strings *lines;
};

static void add_line(const struct review *review, const char *verb, const char *what)
{
    const struct library_entry *entry = review->entry;
    const char *from = entry && !entry->is_project
                           ? pool_format(review->pool, "  (from %s)", entry->source.name)
                           : "";
    list_add(review->pool, *review->lines,
             pool_format(review->pool, "%-20s %s%s", verb, what, from));
}

/* In YAML's flow style, and quoted so that no text can pass for structure. */
static void format_node(struct buf *out, const struct node *node)
{
    if (node->kind == NODE_TEXT || node->kind == NODE_NULL) {
        text_quote(out, node->text);
        return;
    }
    buf_add(out, node->kind == NODE_MAP ? "{" : "[");
    list_each(child, node->children) {
        buf_add(out, child == node->children.items ? "" : ", ");
        if (node->kind == NODE_MAP) {
            text_quote(out, child->key);
            buf_add(out, ": ");
        }
        format_node(out, child);
    }
    buf_add(out, node->kind == NODE_MAP ? "}" : "]");
}

static void describe_key(const struct review *review, const char *key, const struct node *node)
{
    const char *verb = key;
    array_each(known, verbs) {
        if (streq(known->key, key))
            verb = known->text;
    }
    if (verb == key && node->kind == NODE_MAP) {
        list_each(child, node->children)
            describe_key(review, pool_format(review->pool, "%s.%s", key, child->key), child);
        return;
    }
    node_list items = verb ? node_items(node) : (node_list){0};
    list_each(item, items) {
        SCOPED(buf_free) struct buf text = {0};
        format_node(&text, item);
        add_line(review, verb, buf_text(&text));
    }
}

static void describe_commands(const struct review *review)
{
    node_list commands = project_host_commands(review->pool, &review->entry->document);
    list_each(command, commands) {
        SCOPED(buf_free) struct buf text = {0};
        node_list words = node_items(command);
        list_each(word, words) {
            buf_add(&text, text.length ? " " : "");
            format_node(&text, word);
        }
        if (words.count > 0)
            add_line(review, "RUNS ON THE HOST", buf_text(&text));
    }
}

/* The target that a run would have, for which hosts and the like lower levels too. */
static struct fingerprint target_of(struct pool *pool, const struct host *host,
                                    const struct profile *profile)
{
    struct context context;
    struct error ignored; /* a run says what this host cannot build */
    context_init(&context, pool, host, profile);
    context.plan.backend = context.plan.best_backend = backends[0];
    return plan_levels(&context, &ignored) == 0 ? context.plan.target : profile_target(profile);
}

static int describe_levels(const struct review *review, const struct fingerprint *target,
                           struct error *err)
{
    struct fingerprint usual;
    if (library_default_levels(review->pool, &usual, err) < 0)
        return -1;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (target->strength[layer] < usual.strength[layer])
            add_line(review, "LOWERS",
                     pool_format(review->pool, "%s from %s:%d to %s:%d", layer_name(layer),
                                 layer_id(layer), usual.strength[layer], layer_id(layer),
                                 target->strength[layer]));
    }
    return 0;
}

int project_describe(const struct project_job *job, strings *out, struct error *err)
{
    struct pool *pool = job->invocation->pool;
    const struct host *host = &job->invocation->host;
    struct library library = {.pool = pool, .host = host};
    struct profile *profile = profile_new(pool, modules);
    /* The checkout may have changed since its files were listed, so the copy is checked again. */
    if (project_list_files(job, &(strings){0}, err) < 0 ||
        project_add_copy(&library, job->trust, job->checkout, err) < 0 ||
        library_apply(&library, profile, err) < 0)
        return -1;
    list_each(entry, library.others) {
        list_each(child, entry->document.children)
            describe_key(&(struct review){pool, entry, out}, child->key, child);
    }
    struct fingerprint target = target_of(pool, host, profile);
    if (describe_levels(&(struct review){pool, NULL, out}, &target, err) < 0)
        return -1;
    list_each(entry, library.others)
        describe_commands(&(struct review){pool, entry, out});
    return 0;
}
