/* Acts on the broker's messages. It reads what a workload wrote, so each path is checked here. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/fd.h"
#include "common/path.h"
#include "launcher/core/change_report.h"
#include "launcher/modules/blocks/blocks.h"
#include "launcher/modules/git/git.h"
#include "launcher/modules/writes/state.h"
#include "policies/watched_calls.h"

enum {
    MAX_LINES = 10, /* of each kind */
    MAX_EVENTS = 4096,
    MAX_HELD = 100000,
};

static const char *show(const struct writes *writes, const char *path)
{
    return change_show(writes->context->view.workspace, path);
}

static void tally_add(struct writes *writes, struct tally *tally, const char *format, ...)
    PRINTF(3, 4);

static void tally_add(struct writes *writes, struct tally *tally, const char *format, ...)
{
    SCOPED(buf_free) struct buf line = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&line, format, arguments);
    va_end(arguments);
    struct pool *pool = writes->context->pool;
    if (!strings_contain(&tally->first, line.data) && tally->count++ < MAX_LINES)
        list_add(pool, tally->first, pool_copy(pool, line.data));
}

static int save(const struct writes *writes, const struct writes_message *message)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED_FD dir =
        fd_open_beneath(AT_FDCWD, path_parent(&pool, message->path), O_PATH | O_DIRECTORY);
    return dir < 0 ? -1
                   : linkat(dir, path_name(message->path), writes->data,
                            journal_name("", message->number).text, 0);
}

static const char *in_journal(struct pool *pool, const struct writes *writes, const char *name)
{
    return pool_format(pool, "%s/" JOURNAL_DATA_DIR "/%s", writes->journal.path, name);
}

static int mount_held(const struct writes *writes, const struct writes_message *message)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct mount held = {
        message->path, MOUNT_MASK,
        .source = in_journal(&pool, writes, journal_name(JOURNAL_HELD, message->number).text)};
    return sandbox_call(writes->context->sandbox, add_mount, &held) < 0 ? -1 : 0;
}

static bool reply(struct writes *writes, const struct writes_message *message)
{
    int result = 0;
    errno = EINVAL;
    if (message->kind == WRITES_INDEX)
        git_check_pending_index(writes->context, message->path);
    else if (writes->data < 0)
        result = -1;
    else
        result = message->kind == WRITES_SAVE ? save(writes, message) : mount_held(writes, message);
    int code = result < 0 ? errno : 0;
    (void)send(writes->channel, &code, sizeof code, MSG_NOSIGNAL | MSG_DONTWAIT);
    return true;
}

/* Once for each path, since a tool may try again and again. */
static void emit(struct writes *writes, const struct writes_message *message)
{
    struct context *context = writes->context;
    if (strings_contain(&writes->held, message->path))
        return;
    if (writes->held.count < MAX_EVENTS)
        list_add(context->pool, writes->held, pool_copy(context->pool, message->path));
    context_emit(context,
                 &(struct event){EVENT_PROTECTED_PATH, .denied = true, .at_ns = event_clock(),
                                 .subject = show(writes, message->path), .reason = message->text});
}

static void note_unmasked(struct writes *writes, const struct writes_message *message)
{
    list_each(mount, writes->context->spec.mounts)
        mount->protects &= !streq(mount->path, message->path);
    if (message->number)
        tally_add(writes, &writes->unmasked,
                  "the command deleted the masked file %s; 'astbox undo %s %s' brings it back",
                  show(writes, message->path), writes->context->label.id,
                  show(writes, message->path));
}

static void list_as_held(struct writes *writes, const char *path, const char *why, const char *name)
{
    struct context *context = writes->context;
    struct pool *pool = context->pool;
    if (writes->summary.held++ < MAX_HELD)
        list_add(pool, context->quarantine.items,
                 {pool_copy(pool, path), pool_copy(pool, why), in_journal(pool, writes, name)});
}

static void note_kept(struct writes *writes, const struct writes_message *message)
{
    struct pool *pool = writes->context->pool;
    const char *copy =
        in_journal(pool, writes, path_join(pool, JOURNAL_KEPT, path_name(message->path)));
    writes->summary.held++;
    if (message->kind == WRITES_KEPT)
        tally_add(writes, &writes->kept, "%s is outside the workspace, so it was kept as %s",
                  message->path, copy);
    else
        tally_add(writes, &writes->kept,
                  "%s is outside the workspace, and could not all be kept as %s: %s", message->path,
                  copy, message->text);
}

static void fail_outgrown(struct writes *writes, const struct writes_message *message)
{
    struct error err;
    error_set(&err, ERROR_FAILED, 0, "the held file %s cannot grow: %s",
              show(writes, message->path), message->text);
    error_append(&err, "raise --undo-budget, or lift its guard with --write");
    context_fail(writes->context, &err);
}

static bool handle_path(struct writes *writes, const struct writes_message *message)
{
    const char *path = show(writes, message->path);
    switch (message->kind) {
    case WRITES_REFUSED:
        blocks_note(writes->context, BLOCK_WRITE, message->path, message->text);
        /* fall through */
    case WRITES_HELD:
        emit(writes, message);
        return true;
    case WRITES_PROPOSED:
        writes_ask(writes, message, writes->passed);
        fd_close(&writes->passed);
        return true;
    case WRITES_NOT_LANDED:
        context_warn(writes->context, "%s was approved, but stays held: %s", path, message->text);
        return true;
    case WRITES_ADDRESS:
        tally_add(writes, &writes->addresses, "the run added to %s: %s", message->path,
                  message->text);
        return true;
    case WRITES_UNMASKED:
        note_unmasked(writes, message);
        return true;
    case WRITES_OUTGROWN:
        fail_outgrown(writes, message);
        return true;
    case WRITES_LOST:
        tally_add(writes, &writes->lost, "the change to %s cannot be undone: %s", path,
                  message->text);
        return true;
    case WRITES_STILL_HELD:
        list_as_held(writes, message->path, message->text,
                     journal_name(JOURNAL_HELD, message->number).text);
        return true;
    default:
        return message->kind <= WRITES_INDEX && reply(writes, message);
    }
}

static void fail_run(struct writes *writes, const struct writes_message *message)
{
    struct error err;
    error_set(&err, ERROR_FAILED, (int)message->number, "L3: the write broker cannot work, as %s",
              message->text);
    error_append(&err, "at L3:4 the workspace needs no broker");
    context_fail(writes->context, &err);
}

static bool note_call(struct writes *writes, const struct writes_message *message)
{
    const struct watched_call *call = watched_call_of((int)message->number);
    if (call)
        blocks_note(writes->context, BLOCK_CALL, call->name, NULL);
    return call != NULL;
}

static bool handle(struct writes *writes, const struct writes_message *message)
{
    switch (message->kind) {
    case WRITES_BESIDE:
        blocks_note_beside(writes->context, message->path);
        return true;
    case WRITES_BLOCKED:
        blocks_note_write(writes->context, message->path, message->number);
        return true;
    case WRITES_CALL:
        return note_call(writes, message);
    case WRITES_KEPT:
    case WRITES_NOT_KEPT:
        note_kept(writes, message);
        return true;
    case WRITES_LOG_FULL:
        tally_add(writes, &writes->lost, "the run's later changes cannot be undone: %s",
                  message->text);
        return true;
    case WRITES_WITHDRAWN:
        writes_withdraw(writes, message->number);
        return true;
    case WRITES_ALL_PROPOSED:
        writes->is_all_proposed = true;
        return true;
    case WRITES_FAILED:
        fail_run(writes, message);
        return false;
    case WRITES_DONE:
        writes->summary.changed = message->changed;
        writes->summary.lost = message->lost;
        writes->summary.bytes = message->bytes;
        writes->is_done = true;
        return false;
    default:
        return path_within_any(message->path, &writes->context->spec.writes.trees) &&
               handle_path(writes, message);
    }
}

bool writes_receive(struct writes *writes)
{
    struct writes_message message;
    fd_close(&writes->passed);
    if (channel_receive_fds(writes->channel, &message, sizeof message, &writes->passed, 1) < 0)
        return false;
    message.path[sizeof message.path - 1] = message.text[sizeof message.text - 1] = '\0';
    return path_is_plain(message.path) && handle(writes, &message);
}

static void warn_of(struct context *context, const struct tally *tally)
{
    list_each(line, tally->first)
        context_warn(context, "%s", *line);
    if (tally->count > tally->first.count)
        context_warn(context, "and %zu more like that; 'astbox diff %s' lists them",
                     tally->count - tally->first.count, context->label.id);
}

static void announce_held(const struct writes *writes)
{
    struct context *context = writes->context;
    size_t count = context->quarantine.items.count;
    for (size_t i = 0; i < count && i < 2 * (size_t)MAX_LINES; i++) {
        const struct quarantined *item = &context->quarantine.items.items[i];
        context_say(context, "held %s: %s", show(writes, item->path), item->reason);
    }
    if (count > 2 * (size_t)MAX_LINES)
        context_say(context, "held %zu more", count - 2 * (size_t)MAX_LINES);
    if (count > 0)
        context_say(context,
                    "'astbox diff %s' shows what was held, and 'astbox apply %s PATH' lands it",
                    context->label.id, context->label.id);
}

void writes_announce(struct writes *writes)
{
    struct context *context = writes->context;
    warn_of(context, &writes->addresses);
    warn_of(context, &writes->unmasked);
    warn_of(context, &writes->kept);
    warn_of(context, &writes->lost);
    announce_held(writes);
}
