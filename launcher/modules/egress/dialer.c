#include "launcher/modules/egress/dialer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/capabilities.h"
#include "common/fd.h"
#include "common/text.h"

#define NSS_SETTINGS "/etc/nsswitch.conf"

enum {
    MAX_NSS_SETTINGS_BYTES = 64 * 1024
};

/* The resolver reads these again when they change. */
static const char *const changing_files[] = {"/etc/resolv.conf", "/etc/hosts", NSS_SETTINGS};
static const char *const other_files[] = {
    "/etc/gai.conf",
    "/etc/host.conf",
    "/etc/mdns.allow",
    "/var/lib/libvirt/dnsmasq",
    /* NSS modules, and the libraries that they load */
    "/etc/ld.so.cache",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/nix/store",
    "/gnu/store",
};
/* The daemons that NSS modules ask. */
static const char *const socket_dirs[] = {
    "/run/avahi-daemon",    "/run/nscd",           "/run/systemd/machine",
    "/run/systemd/resolve", "/run/samba/winbindd", "/var/lib/sss/pipes",
};
static const char *const resolver_variables[] = {"HOSTALIASES", "LOCALDOMAIN", "RES_OPTIONS"};

struct dialer_start {
    struct upstream_proxy *proxies;
    const char *values[COUNT(resolver_variables)];
};

uint64_t dialer_files_identity(void)
{
    uint64_t identity = 0;
    array_each(path, changing_files) {
        struct stat status = {0};
        (void)stat(*path, &status);
        identity = (identity * 1000003 + status.st_dev) * 1000003 + status.st_ino;
    }
    return identity;
}

/* Before ABI 9, Landlock cannot tell a resolver's socket from D-Bus or Docker's. So the dialer gets
 * Unix sockets only where the host looks names up with a module that may need one. */
static bool may_need_unix_sockets(struct pool *pool)
{
    static const char *const plain[] = {"hosts", "files", "dns", "myhostname", "*=*", NULL};
    SCOPED(buf_free) struct buf text = {0};
    if (file_read(AT_FDCWD, NSS_SETTINGS, MAX_NSS_SETTINGS_BYTES, &text) < 0)
        return errno != ENOENT;
    strings lines = text_split(pool, buf_text(&text), "\n");
    list_each(line, lines) {
        strings words = text_split(pool, pool_copy_n(pool, *line, strcspn(*line, "#")), ": \t");
        if (words.count == 0 || !streq(words.items[0], "hosts"))
            continue;
        list_each(word, words) {
            if (!text_matches(*word, plain))
                return true;
        }
    }
    return false;
}

static int set_up(void *data, int channel)
{
    (void)channel;
    const struct dialer_start *start = data;
    for (size_t i = 0; i < COUNT(resolver_variables); i++) {
        if (start->values[i] && setenv(resolver_variables[i], start->values[i], 1) < 0)
            return -1;
    }
    return capabilities_drop();
}

static int run(void *data, int channel)
{
    return dialer_main(((const struct dialer_start *)data)->proxies, channel);
}

int dialer_start(const struct upstream_proxies *proxies, struct helper *dialer, struct error *err)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct upstream_proxies with_logins = *proxies;
    upstream_proxies_read_logins(&pool, (const char *const *)environ, &with_logins);
    struct dialer_start start = {.proxies = with_logins.items};
    struct helper_request request = {
        .name = "astbox-dialer",
        .confinement = may_need_unix_sockets(&pool) ? CONFINE_DIAL_UNIX : CONFINE_DIAL,
        .setup = set_up,
        .main = run,
        .data = &start,
    };
    for (size_t i = 0; i < COUNT(resolver_variables); i++) {
        const char *value = getenv(resolver_variables[i]);
        start.values[i] = value ? pool_copy(&pool, value) : NULL;
    }
    const char *aliases = start.values[0];
    if (aliases && aliases[0] == '/')
        list_add(&pool, request.access.readable, aliases);
    array_each(path, changing_files)
        list_add(&pool, request.access.readable, *path);
    array_each(path, other_files)
        list_add(&pool, request.access.readable, *path);
    array_each(path, socket_dirs) {
        if (request.confinement == CONFINE_DIAL_UNIX)
            list_add(&pool, request.access.writable, *path);
    }
    int result = helper_start(&request, dialer, err);
    dialer->name = "the dialer";
    return result;
}

/* A route to localhost, or the caller's own gateway or mirror, is as deliberate as a pin. */
static bool may_be_private(const struct egress_config *config, struct destination to)
{
    list_each(route, config->routes) {
        if (destination_matches(route->upstream, to) &&
            (route->is_gateway || streq(to.host, "localhost")))
            return true;
    }
    return destinations_cover(&config->snapshot.mirrors, to);
}

struct dial_request dialer_request(const struct egress_config *config,
                                   const struct upstream_proxies *proxies, uint32_t id,
                                   struct destination to)
{
    const struct pin *pin = policy_pin(config, to.host);
    struct dial_request request = {
        .id = id,
        .port = to.port,
        .proxy = pin ? UPSTREAM_PROXY_NONE : upstream_proxy_for(proxies, to),
        .allows_private = may_be_private(config, to),
    };
    memcpy(request.host, to.host, strnlen(to.host, HOST_SIZE - 1));
    if (!address_parse(pin ? pin->address : to.host, to.port, &request.address))
        request.address.any.sa_family = AF_UNSPEC;
    return request;
}
