/* Carries the settings across exec. One walk serves both directions, so they cannot disagree. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "launcher/layers/egress/wire.h"

struct walk {
    struct buf *out; /* when packing */
    struct pool *pool;
    const char *next, *end; /* what is left to read; or, when packing, to write after `out` */
    bool broken;
};

static const char *take(struct walk *walk, size_t size)
{
    walk->broken = walk->broken || size > (size_t)(walk->end - walk->next);
    if (walk->broken)
        return NULL;
    walk->next += size;
    return walk->next - size;
}

static void walk_bytes(struct walk *walk, void *value, size_t size)
{
    if (walk->out) {
        buf_add_n(walk->out, value, size);
        return;
    }
    const char *bytes = take(walk, size);
    if (bytes)
        memcpy(value, bytes, size);
}

#define walk_value(walk, value) walk_bytes(walk, &(value), sizeof(value))

static void walk_text(struct walk *walk, const char **text)
{
    size_t size = *text ? strlen(*text) + 1 : 0;
    walk_value(walk, size);
    if (size > 0 && walk->out)
        buf_add_n(walk->out, *text, size);
    else if (size > 0 && (*text = take(walk, size)) && strnlen(*text, size) != size - 1)
        walk->broken = true;
}

/* The host's certificates are most of the settings, and a launch would wait for a copy of them. */
static void walk_last_text(struct walk *walk, const char **text)
{
    if (!walk->out || !*text) {
        walk_text(walk, text);
        return;
    }
    size_t size = strlen(*text) + 1;
    walk_value(walk, size);
    walk->next = *text;
    walk->end = *text + size;
}

/* Each item takes at least a byte. */
static void walk_count(struct walk *walk, size_t *count)
{
    walk_value(walk, *count);
    if (!walk->out && *count > (size_t)(walk->end - walk->next)) {
        walk->broken = true;
        *count = 0;
    }
}

#define walk_list(walk, list, walk_item)                                                        \
    do {                                                                                        \
        walk_count(walk, &(list).count);                                                        \
        if (!(walk)->out)                                                                       \
            (list).items = pool_alloc((walk)->pool, ((list).count + 1) * sizeof *(list).items); \
        list_each(item_, list)                                                                  \
            walk_item(walk, item_);                                                             \
    } while (0)

static void walk_strings(struct walk *walk, strings *list)
{
    walk_list(walk, *list, walk_text);
}

static void walk_destination(struct walk *walk, struct destination *destination)
{
    walk_text(walk, &destination->host);
    walk_value(walk, destination->port);
}

static void walk_rule(struct walk *walk, struct rule *rule)
{
    walk_value(walk, rule->allow);
    walk_text(walk, &rule->name);
    walk_destination(walk, &rule->on);
    walk_strings(walk, &rule->methods);
    walk_strings(walk, &rule->paths);
    walk_strings(walk, &rule->updates);
    walk_strings(walk, &rule->deletes);
}

static void walk_route(struct walk *walk, struct route *route)
{
    walk_text(walk, &route->name);
    walk_destination(walk, &route->upstream);
    walk_value(walk, route->tls);
    walk_text(walk, &route->base_path);
    walk_destination(walk, &route->alias);
    walk_text(walk, &route->alias_path);
    walk_text(walk, &route->header_name);
    walk_text(walk, &route->header_value);
    walk_text(walk, &route->basic_user);
    walk_strings(walk, &route->dropped_parameters);
    walk_list(walk, route->endpoints, walk_rule);
}

static void walk_door(struct walk *walk, struct door *door)
{
    walk_value(walk, door->kind);
    walk_value(walk, door->route);
    walk_destination(walk, &door->leads);
}

static void walk_settings(struct walk *walk, struct settings *settings)
{
    struct policy *policy = &settings->policy;
    walk_list(walk, policy->config.allowed, walk_destination);
    walk_list(walk, policy->config.routes, walk_route);
    walk_list(walk, policy->config.rules, walk_rule);
    walk_value(walk, policy->config.snapshot.mode);
    walk_list(walk, policy->config.snapshot.hosts, walk_destination);
    walk_list(walk, policy->doors, walk_door);
    walk_strings(walk, &policy->names);
    walk_strings(walk, &policy->inspected);
    walk_text(walk, &policy->token);
    walk_text(walk, &policy->decoy);
    walk_value(walk, policy->narrates);
    walk_strings(walk, &settings->route_trust);
    walk_last_text(walk, &settings->host_trust);
}

int settings_pack(const struct settings *settings)
{
    SCOPED(buf_free) struct buf packed = {0};
    struct settings copy = *settings;
    struct walk walk = {.out = &packed};
    walk_settings(&walk, &copy);
    SCOPED_FD fd = memfd_create("settings", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, packed.data, packed.length) < 0 ||
        (walk.next && fd_write_all(fd, walk.next, (size_t)(walk.end - walk.next)) < 0))
        return -1;
    return fd_take(&fd);
}

int settings_parse(struct pool *pool, const char *bytes, size_t size, struct settings *settings)
{
    struct walk walk = {.pool = pool, .next = bytes, .end = bytes + size};
    *settings = (struct settings){0};
    walk_settings(&walk, settings);
    errno = EBADMSG;
    return walk.broken || walk.next != walk.end ? -1 : 0;
}

int settings_unpack(struct pool *pool, int fd, struct settings *settings)
{
    off_t size = lseek(fd, 0, SEEK_END);
    const char *bytes =
        size < 0 ? MAP_FAILED : mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0);
    return bytes == MAP_FAILED ? -1 : settings_parse(pool, bytes, (size_t)size, settings);
}
