/* Carries the settings across exec. The same calls serve both directions, so they cannot disagree.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "programs/proxy/protocol.h"

struct packer {
    struct buf *out; /* when packing */
    struct pool *pool;
    const char *next, *end; /* what is left to read; or, when packing, to write after `out` */
    bool broken;
};

static const char *take(struct packer *packer, size_t size)
{
    packer->broken = packer->broken || size > (size_t)(packer->end - packer->next);
    if (packer->broken)
        return NULL;
    packer->next += size;
    return packer->next - size;
}

static void transfer_bytes(struct packer *packer, void *value, size_t size)
{
    if (packer->out) {
        buf_add_n(packer->out, value, size);
        return;
    }
    const char *bytes = take(packer, size);
    if (bytes)
        memcpy(value, bytes, size);
}

#define transfer_value(packer, value) transfer_bytes(packer, &(value), sizeof(value))

static void transfer_text(struct packer *packer, const char **text)
{
    size_t size = *text ? strlen(*text) + 1 : 0;
    transfer_value(packer, size);
    if (size > 0 && packer->out)
        buf_add_n(packer->out, *text, size);
    else if (size > 0 && (*text = take(packer, size)) && strnlen(*text, size) != size - 1)
        packer->broken = true;
}

/* The host's certificates are most of the settings, and a launch would wait for a copy of them. */
static void transfer_last_text(struct packer *packer, const char **text)
{
    if (!packer->out || !*text) {
        transfer_text(packer, text);
        return;
    }
    size_t size = strlen(*text) + 1;
    transfer_value(packer, size);
    packer->next = *text;
    packer->end = *text + size;
}

/* Each item takes at least a byte. */
static void transfer_count(struct packer *packer, size_t *count)
{
    transfer_value(packer, *count);
    if (!packer->out && *count > (size_t)(packer->end - packer->next)) {
        packer->broken = true;
        *count = 0;
    }
}

#define transfer_list(packer, list, transfer_item)                                                \
    do {                                                                                          \
        transfer_count(packer, &(list).count);                                                    \
        if (!(packer)->out)                                                                       \
            (list).items = pool_alloc((packer)->pool, ((list).count + 1) * sizeof *(list).items); \
        list_each(item_, list)                                                                    \
            transfer_item(packer, item_);                                                         \
    } while (0)

static void transfer_strings(struct packer *packer, strings *list)
{
    transfer_list(packer, *list, transfer_text);
}

static void transfer_destination(struct packer *packer, struct destination *destination)
{
    transfer_text(packer, &destination->host);
    transfer_value(packer, destination->port);
}

static void transfer_rule(struct packer *packer, struct rule *rule)
{
    transfer_value(packer, rule->allow);
    transfer_text(packer, &rule->name);
    transfer_destination(packer, &rule->on);
    transfer_strings(packer, &rule->methods);
    transfer_strings(packer, &rule->paths);
    transfer_strings(packer, &rule->updates);
    transfer_strings(packer, &rule->deletes);
}

static void transfer_route(struct packer *packer, struct route *route)
{
    transfer_text(packer, &route->name);
    transfer_destination(packer, &route->upstream);
    transfer_value(packer, route->tls);
    transfer_text(packer, &route->base_path);
    transfer_destination(packer, &route->alias);
    transfer_text(packer, &route->alias_path);
    transfer_text(packer, &route->header_name);
    transfer_text(packer, &route->header_value);
    transfer_text(packer, &route->basic_user);
    transfer_strings(packer, &route->dropped_parameters);
    transfer_list(packer, route->endpoints, transfer_rule);
}

static void transfer_listener(struct packer *packer, struct proxy_listener *listener)
{
    transfer_value(packer, listener->kind);
    transfer_value(packer, listener->route);
    transfer_destination(packer, &listener->destination);
}

static void transfer_settings(struct packer *packer, struct settings *settings)
{
    struct policy *policy = &settings->policy;
    transfer_list(packer, policy->config.allowed, transfer_destination);
    transfer_list(packer, policy->config.routes, transfer_route);
    transfer_list(packer, policy->config.rules, transfer_rule);
    transfer_value(packer, policy->config.snapshot.mode);
    transfer_list(packer, policy->config.snapshot.hosts, transfer_destination);
    transfer_list(packer, policy->listeners, transfer_listener);
    transfer_strings(packer, &policy->names);
    transfer_strings(packer, &policy->inspected);
    transfer_text(packer, &policy->token);
    transfer_text(packer, &policy->decoy);
    transfer_value(packer, policy->reports_allowed);
    transfer_value(packer, policy->can_change);
    transfer_value(packer, policy->asks);
    transfer_strings(packer, &settings->route_trust);
    transfer_last_text(packer, &settings->host_trust);
}

int settings_pack(const struct settings *settings)
{
    SCOPED(buf_free) struct buf packed = {0};
    struct settings copy = *settings;
    struct packer packer = {.out = &packed};
    transfer_settings(&packer, &copy);
    SCOPED_FD fd = memfd_create("settings", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, packed.data, packed.length) < 0 ||
        (packer.next && fd_write_all(fd, packer.next, (size_t)(packer.end - packer.next)) < 0))
        return -1;
    return fd_take(&fd);
}

int settings_parse(struct pool *pool, const char *bytes, size_t size, struct settings *settings)
{
    struct packer packer = {.pool = pool, .next = bytes, .end = bytes + size};
    *settings = (struct settings){0};
    transfer_settings(&packer, settings);
    errno = EBADMSG;
    return packer.broken || packer.next != packer.end ? -1 : 0;
}

int settings_unpack(struct pool *pool, int fd, struct settings *settings)
{
    off_t size = lseek(fd, 0, SEEK_END);
    const char *bytes =
        size < 0 ? MAP_FAILED : mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0);
    return bytes == MAP_FAILED ? -1 : settings_parse(pool, bytes, (size_t)size, settings);
}
