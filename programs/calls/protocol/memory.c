#include "programs/calls/protocol/memory.h"

/* Returns the byte at ADDRESS, or NULL. Lowers *LENGTH to how many of the window follow there. */
static const char *bytes_at(struct memory *memory, uint64_t address, size_t *length)
{
    size_t offset = address % WINDOW_BYTES;
    if (!memory->is_filled || memory->start != address - offset) {
        memory->start = address - offset;
        memory->is_filled = memory->fetch(memory->data, memory->start, memory->window) == 0;
    }
    if (*length > WINDOW_BYTES - offset)
        *length = WINDOW_BYTES - offset;
    return memory->is_filled ? memory->window + offset : NULL;
}

int memory_read_word(struct memory *memory, uint64_t address, uint64_t *word)
{
    for (size_t done = 0; done < sizeof *word;) {
        size_t length = sizeof *word - done;
        const char *bytes = bytes_at(memory, address + done, &length);
        if (!bytes)
            return -1;
        memcpy((char *)word + done, bytes, length);
        done += length;
    }
    return 0;
}

int memory_read_text(struct memory *memory, uint64_t address, char *text, size_t limit)
{
    size_t done = 0;
    for (bool has_ended = false; !has_ended && done < limit;) {
        size_t length = limit - done;
        const char *bytes = bytes_at(memory, address + done, &length);
        if (!bytes)
            return -1;
        size_t found = strnlen(bytes, length);
        memcpy(text + done, bytes, found);
        done += found;
        has_ended = found < length;
    }
    text[done] = '\0';
    return 0;
}
