#include <fcntl.h>
#include <sys/utsname.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "common/url.h"
#include "launcher/modules/blocks/lookups.h"
#include "launcher/modules/blocks/note.h"
#include "launcher/modules/blocks/store.h"

enum {
    STORE_DELAY_MS = 100,                  /* so that a flood costs ten writes a second */
    MAX_ADDED = 20 * MAX_BLOCKS_OF_A_KIND, /* with those that are dropped, whose memory stays */
};

struct blocks {
    struct context *context;
    struct tally tally;
    size_t added; /* to the tally, ever */
    struct lookups lookups;
    struct timer store_timer;
    bool is_stored;
};

static bool has_dir_inside(struct context *context, const char *path)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD dir = sandbox_call(context->sandbox, open_path, path_parent(&pool, path), O_PATH);
    return dir >= 0;
}

static void drop_retried_writes(struct blocks *blocks)
{
    typeof(blocks->tally.of[0]) *writes = &blocks->tally.of[BLOCK_WRITE];
    size_t kept = 0;
    list_each(block, *writes) {
        if (!block->lacks_dir || !has_dir_inside(blocks->context, block->subject))
            writes->items[kept++] = *block;
    }
    writes->count = kept;
}

static void store(void *data)
{
    struct blocks *blocks = data;
    struct context *context = blocks->context;
    struct error err;
    drop_retried_writes(blocks);
    if (tally_count(&blocks->tally) > 0) {
        if (blocks_store(context, &blocks->tally, !blocks->is_stored, &err) == 0)
            blocks->is_stored = true;
        else
            context_warn(context, "what was refused is not kept for 'astbox why': %s", err.text);
    } else if (blocks->is_stored) {
        blocks_remove(collection_dir(context->pool, context->view.state, COLLECTION_BLOCKS,
                                     context->label.id));
        blocks->is_stored = false;
    }
}

static void store_soon(struct blocks *blocks)
{
    if (blocks->context->phase == PHASE_RUNNING && !blocks->store_timer.due_ns)
        loop_set_timer(blocks->context->loop, &blocks->store_timer,
                       event_clock() + STORE_DELAY_MS * (int64_t)NS_PER_MS);
}

static struct block *find(const struct blocks *blocks, const struct block *wanted)
{
    list_each(block, blocks->tally.of[wanted->kind]) {
        if (streq(block->subject, wanted->subject) &&
            streq(block->cause ? block->cause : "", wanted->cause ? wanted->cause : ""))
            return block;
    }
    return NULL;
}

static struct remedy remedy_for_write(struct context *context, const struct block *block)
{
    struct resolved place;
    if (resolve_path(context->pool, block->subject, &place) < 0)
        place = (struct resolved){.path = block->subject};
    /* A file that was not shown has not been searched. In a granted directory a secret is masked,
     * where a grant of the file itself would show it. */
    bool needs_dir = block->changes_dir || block->lacks_dir ||
                     !remedy_for_reading(context->pool, context, &place).is_allowed;
    struct remedy remedy = remedy_for_writing(context->pool, context, &place, needs_dir);
    /* It was masked while the command ran, or the host has a link there that the sandbox lacks. */
    return remedy.is_allowed ? (struct remedy){.why = "it is masked, or is another file inside"}
                             : remedy;
}

static struct remedy remedy_for(struct context *context, const struct block *block)
{
    struct pool *pool = context->pool;
    if (block->cause)
        return (struct remedy){.why = block->cause};
    switch (block->kind) {
    case BLOCK_HOST:
        return remedy_for_host(pool, context, block->subject);
    case BLOCK_WRITE:
        return remedy_for_write(context, block);
    case BLOCK_CALL:
        return remedy_for_call(pool, context, block->subject);
    default:
        return (struct remedy){.why =
                                   pool_format(pool, "denied by the rule at %s", block->subject)};
    }
}

static bool has_room(struct blocks *blocks, const struct block *block)
{
    if (blocks->tally.of[block->kind].count == MAX_BLOCKS_OF_A_KIND && block->lacks_dir)
        drop_retried_writes(blocks);
    return blocks->tally.of[block->kind].count < MAX_BLOCKS_OF_A_KIND && blocks->added < MAX_ADDED;
}

static void add(struct blocks *blocks, struct block block)
{
    struct context *context = blocks->context;
    struct block *known = find(blocks, &block);
    if (known) {
        known->count++;
        if (block.changes_dir && !known->changes_dir) { /* which needs a wider grant */
            known->changes_dir = true;
            known->remedy = remedy_for(context, known);
        }
    } else if (has_room(blocks, &block)) {
        block.subject = pool_copy(context->pool, block.subject);
        block.cause = block.cause ? pool_copy(context->pool, block.cause) : NULL;
        block.count = 1;
        block.remedy = remedy_for(context, &block);
        list_add(context->pool, blocks->tally.of[block.kind], block);
        blocks->added++;
    } else {
        blocks->tally.unlisted++;
    }
    store_soon(blocks);
}

static struct blocks *blocks_of(struct context *context)
{
    struct blocks *blocks = context_module(context, &blocks_module);
    blocks->context = context;
    return blocks;
}

/* git, Python and Java look up the machine's own name, and do without. And a resolver tries a name
 * that it was refused again, with the machine's domain after it. */
static bool is_incidental(const struct blocks *blocks, const char *host)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct utsname system;
    if (uname(&system) < 0)
        return false;
    const char *own = path_fold(&pool, system.nodename);
    const char *domain = strchr(own, '.');
    if (streq(host, "localhost") || streq(host, own))
        return true;
    if (!domain || !ends_with(host, domain))
        return false;
    const char *first = pool_copy_n(&pool, host, strlen(host) - strlen(domain));
    return find(blocks, &(struct block){BLOCK_HOST, .subject = first});
}

void blocks_note(struct context *context, enum block_kind kind, const char *subject,
                 const char *cause)
{
    struct blocks *blocks = blocks_of(context);
    if (context->phase >= PHASE_RUNNING && !(kind == BLOCK_HOST && is_incidental(blocks, subject)))
        add(blocks, (struct block){kind, subject, cause, .is_hint = kind == BLOCK_CALL});
}

/* A missing directory is the sandbox's doing only if the host has it. */
void blocks_note_write(struct context *context, const char *path, bool changes_dir)
{
    if (context->phase < PHASE_RUNNING || text_matches(path, policy_optional_writes))
        return;
    SCOPED(pool_free) struct pool pool = {0};
    const struct mount *mount = spec_mount_at(&context->spec, path);
    bool lacks_dir = !has_dir_inside(context, path);
    if (lacks_dir ? resolve_existing(&pool, path_parent(&pool, path), &(struct resolved){0})
                  : !mount || !mount->writable || mount->is_brokered)
        add(blocks_of(context), (struct block){BLOCK_WRITE, path, .lacks_dir = lacks_dir,
                                               .changes_dir = changes_dir, .is_hint = true});
}

void blocks_note_beside(struct context *context, const char *path)
{
    if (context->phase >= PHASE_RUNNING)
        add(blocks_of(context), (struct block){BLOCK_WRITE, path, .changes_dir = true});
}

bool blocks_have(const struct context *context, enum block_kind kind)
{
    const struct blocks *blocks = context_module(context, &blocks_module);
    return blocks->tally.of[kind].count > 0;
}

static int blocks_expose(void *self, struct context *context, struct error *err)
{
    (void)self;
    (void)err;
    note_add(context);
    return 0;
}

static int blocks_adjust(void *self, struct context *context, struct error *err)
{
    struct blocks *blocks = self;
    (void)err;
    lookups_plan(&blocks->lookups, context);
    return 0;
}

static void blocks_start(void *self, struct context *context)
{
    struct blocks *blocks = self;
    blocks->context = context;
    blocks->store_timer = (struct timer){store, .data = blocks};
    lookups_start(&blocks->lookups);
}

/* At L7:2 the supervisor answers the refused calls. Node tries io_uring, and does without. */
static void blocks_event(void *self, struct context *context, const struct event *event)
{
    (void)self;
    if (event->kind == EVENT_SYSCALL && !(event->reason && streq(event->reason, "io-uring")))
        blocks_note(context, BLOCK_CALL, event->subject, NULL);
}

static void blocks_stop(void *self, struct context *context)
{
    struct blocks *blocks = self;
    lookups_stop(&blocks->lookups);
    loop_set_timer(context->loop, &blocks->store_timer, 0);
    if (context->is_drill)
        return;
    store(blocks);
    struct error err;
    if (tally_count(&blocks->tally) == 0 && blocks_store_none(context, &err) < 0)
        context_warn(context, "'astbox why' will not know of this run: %s", err.text);
}

static void blocks_finish(void *self, struct context *context)
{
    const struct blocks *blocks = self;
    if (tally_count(&blocks->tally) > 0)
        summary_say(context, &blocks->tally, blocks->is_stored);
}

static void blocks_report(const void *self, const struct context *context,
                          const struct report *report)
{
    const struct blocks *blocks = self;
    (void)context;
    if (!report->is_plan)
        json_put(report->top, "blocks", json_blocks(&blocks->tally));
}

const struct module blocks_module = {
    .name = "blocks",
    .size = sizeof(struct blocks),
    .expose = blocks_expose,
    .adjust = blocks_adjust,
    .start = blocks_start,
    .event = blocks_event,
    .stop = blocks_stop,
    .finish = blocks_finish,
    .report = blocks_report,
};
