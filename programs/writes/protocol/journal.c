#include "programs/writes/protocol/journal.h"

#include <inttypes.h>
#include <stdio.h>

struct file_state file_state_of(const struct stat *status)
{
    struct file_state state = {status->st_mode, status->st_dev, .inode = status->st_ino};
    if (S_ISDIR(status->st_mode))
        return state;
    state.size = (uint64_t)status->st_size;
    state.modified =
        (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
    state.links = status->st_nlink;
    return state;
}

bool file_states_match(const struct file_state *left, const struct file_state *right)
{
    return left->mode == right->mode && left->inode == right->inode && left->size == right->size &&
           left->modified == right->modified;
}

void journal_encode(struct buf *out, const struct journal_record *record)
{
    const struct file_state *state = &record->state;
    buf_format(out,
               "%c %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64
               " ",
               record->kind, record->object, state->mode, state->device, state->inode, state->size,
               state->modified, state->links);
    buf_add_n(out, record->path, strlen(record->path) + 1);
    buf_add(out, record->text ? record->text : "");
    buf_add_char(out, '\0');
}

struct journal_name journal_name(const char *prefix, uint64_t object)
{
    struct journal_name name;
    (void)snprintf(name.text, sizeof name.text, "%s%" PRIu64, prefix, object);
    return name;
}
