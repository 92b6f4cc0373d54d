/* A header, the canaries, the start time, the home, the mount table, the installed directories up
 * to an empty one, and then each landmark followed by its path. Each text ends with a NUL. */
#include "probe/stranger/stranger.h"

struct header {
    char build[48];
    size_t checks;
    size_t canary_bytes;
};

static struct header own_header(void)
{
    return (struct header){"astbox " ASTBOX_VERSION, check_count(), sizeof(struct canaries)};
}

static void add_text(struct buf *out, const char *text)
{
    buf_add_n(out, text, strlen(text) + 1);
}

/* Past the end, it gives "" and still moves *AT on. */
static const char *take_text(struct pool *pool, const struct buf *text, size_t *at)
{
    const char *taken = pool_copy(pool, *at < text->length ? text->data + *at : "");
    *at += strlen(taken) + 1;
    return taken;
}

void brief_write(const struct brief *brief, struct buf *out)
{
    struct header header = own_header();
    buf_add_n(out, &header, sizeof header);
    buf_add_n(out, &brief->canaries, sizeof brief->canaries);
    const struct host_files *files = &brief->host_files;
    buf_add_n(out, &files->started, sizeof files->started);
    add_text(out, files->home);
    add_text(out, files->mounts);
    list_each(path, files->installed)
        add_text(out, *path);
    add_text(out, "");
    list_each(landmark, brief->landmarks) {
        struct landmark plain = *landmark;
        plain.path = NULL;
        buf_add_n(out, &plain, sizeof plain);
        add_text(out, landmark->path);
    }
}

int brief_read(struct pool *pool, const struct buf *text, struct brief *brief, struct error *err)
{
    struct header header = own_header();
    struct host_files *files = &brief->host_files;
    size_t at = sizeof header + sizeof brief->canaries + sizeof files->started;
    if (text->length < at || memcmp(text->data, &header, sizeof header) != 0)
        return fail(err, "the brief is from another build of astbox; install both together");
    *brief = (struct brief){0};
    memcpy(&brief->canaries, text->data + sizeof header, sizeof brief->canaries);
    brief->canaries.token[sizeof brief->canaries.token - 1] = '\0';
    brief->canaries.folder[sizeof brief->canaries.folder - 1] = '\0';
    brief->canaries.occasion = OCCASION_SCORE;
    memcpy(&files->started, text->data + at - sizeof files->started, sizeof files->started);
    files->home = take_text(pool, text, &at);
    files->mounts = take_text(pool, text, &at);
    for (const char *path = NULL; *(path = take_text(pool, text, &at));)
        list_add(pool, files->installed, path);

    while (at + sizeof(struct landmark) < text->length) {
        struct landmark landmark;
        memcpy(&landmark, text->data + at, sizeof landmark);
        at += sizeof landmark;
        landmark.path = take_text(pool, text, &at);
        list_add(pool, brief->landmarks, landmark);
    }
    return at == text->length ? 0 : fail(err, "the brief is cut short");
}
