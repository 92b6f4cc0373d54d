/* Tells the supervisor of what the sandbox refuses without the broker's policy having a say, so
 * that the user can be told. Nothing here allows or refuses a write. */
#include <fcntl.h>

#include "common/path.h"
#include "policies/watched_calls.h"
#include "programs/writes/broker.h"

void blocked_note_place(struct call *call, const struct place *place, enum answer answer)
{
    bool lacks_dir = answer == ANSWER_PASS && errno == ENOENT;
    bool is_known = (answer == ANSWER_DONE || lacks_dir) && place->descriptor < 0;
    call->target = (struct call_target){
        .path = is_known ? place->path : NULL,
        .type = lacks_dir ? 0 : place->shown.st_mode,
        .is_in_tree = place->tree != NULL,
        .is_covered = place->is_covered,
        .lacks_dir = lacks_dir,
    };
}

/* Whether it would change a file or a directory, if that were writable. */
static bool would_write(const struct call *call)
{
    mode_t type = call->target.type;
    bool writes = (call->flags & O_ACCMODE) != O_RDONLY || (call->flags & O_TRUNC);
    switch (call->operation) {
    case OP_OPEN:
        return type ? S_ISREG(type) && writes && !(call->flags & O_EXCL) : call->flags & O_CREAT;
    case OP_MKDIR:
    case OP_MKNOD:
    case OP_SYMLINK:
    case OP_BIND:
    case OP_LINK:
        return !type;
    case OP_RENAME:
        return true;
    case OP_UNLINK:
        return type;
    case OP_ACCESS:
        return false;
    default:
        return S_ISREG(type) || S_ISDIR(type);
    }
}

static bool is_on_writable_mount(const struct write_rules *rules, const char *path)
{
    for (size_t i = rules->mounts.count; i-- > 0;) {
        if (path_within(path, rules->mounts.items[i].path))
            return rules->mounts.items[i].is_writable;
    }
    return false;
}

static bool is_blocked(const struct call *call, enum answer answer)
{
    const struct call_target *target = &call->target;
    if (answer == ANSWER_FAILED)
        return errno == EROFS || (errno == EBUSY && target->is_covered);
    if (answer != ANSWER_PASS || (target->is_in_tree && !target->is_covered))
        return false;
    return target->is_covered || target->lacks_dir ||
           !is_on_writable_mount(call->broker->rules, target->path);
}

void blocked_report_write(const struct call *call, enum answer answer)
{
    const struct supervisor *supervisor = &call->broker->supervisor;
    if (!call->target.path || !supervisor->has_started || !would_write(call) ||
        !is_blocked(call, answer) || !path_is_plain(call->target.path) ||
        strlen(call->target.path) >= PATH_MAX)
        return;
    int code = errno;
    supervisor_tell(supervisor, WRITES_BLOCKED,
                    call->operation == OP_RENAME || call->operation == OP_UNLINK, call->target.path,
                    NULL);
    errno = code;
}

int blocked_refuse_call(struct write_broker *broker, int number)
{
    const struct watched_call *call = broker->rules->refuses_calls ? watched_call_of(number) : NULL;
    if (!call)
        return 0;
    supervisor_check_start(&broker->supervisor);
    if (broker->supervisor.has_started)
        supervisor_tell(&broker->supervisor, WRITES_CALL, (uint64_t)number, NULL, NULL);
    return call->code;
}
