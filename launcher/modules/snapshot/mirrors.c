#include "launcher/modules/snapshot/mirrors.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/encoding.h"
#include "common/fd.h"
#include "common/resolve.h"
#include "launcher/modules/snapshot/package_config.h"

#define ORIGIN "the package managers' settings"
#define URL_ENDS " \t\n\""
#define LIST_SEPARATORS ",|"

struct mirror {
    struct destination at;
    bool tls;
    struct found_login login; /* from its URL; the secret is NULL if there is none */
};

struct follower {
    struct pool *pool;
    /* For what may hold a secret. It is wiped before init, a copy of this process, is made. */
    struct pool *scratch;
    LIST(struct mirror) mirrors;
};

static struct found_login read_login(struct pool *pool, const char *text, size_t length)
{
    char *user = pool_copy_n(pool, text, length);
    char *password = user + strcspn(user, ":");
    if (*password)
        *password++ = '\0';
    return (struct found_login){.user = decode_percent(pool, user),
                                .scheme = "Basic",
                                .secret = decode_percent(pool, password)};
}

/* Notes each registry that TEXT names, and returns TEXT without their logins. */
static const char *take_urls(struct follower *follower, const char *text)
{
    struct pool *scratch = follower->scratch;
    SCOPED(buf_free) struct buf clean = {0};
    for (struct url url; url_find(text, URL_ENDS, &url); text = url.host) {
        url_allow_slash_in_password(&url, URL_ENDS, LIST_SEPARATORS);
        buf_add_n(&clean, text, (size_t)(url.authority - text));
        url.rest = url.host + strcspn(url.host, "/" URL_ENDS LIST_SEPARATORS);

        struct mirror mirror = {.tls = url.scheme == SCHEME_HTTPS};
        if (!url.is_lower_case || !url_destination(scratch, &url, &mirror.at))
            continue;
        mirror.at.host = pool_copy(follower->pool, mirror.at.host);
        if (url_has_login(&url))
            mirror.login =
                read_login(scratch, url.authority, (size_t)(url.host - 1 - url.authority));
        list_add(scratch, follower->mirrors, mirror);
    }
    buf_add(&clean, text);
    for (char *blank = clean.data; (blank = strchr(blank, '\n'));)
        *blank = ' ';
    return pool_copy(follower->pool, clean.data);
}

static struct found_login login_for(struct pool *scratch, const struct found_settings *found,
                                    const struct mirror *mirror)
{
    list_each(login, found->logins) {
        struct destination at;
        if (!mirror->login.secret && destination_parse(scratch, login->authority, &at) &&
            destination_matches(at, mirror->at))
            return *login;
    }
    return mirror->login;
}

/* The proxy will add the login, so the command never has it, and it is scrubbed from what is kept.
 */
static int add_route(struct follower *follower, const struct mirror *mirror,
                     struct found_login login, struct egress_config *config, struct error *err)
{
    struct pool *pool = follower->pool;
    if (login.user && (strlen(login.secret) < MIN_SECRET_BYTES || !is_printable(login.secret))) {
        login.secret = encode_base64(
            follower->scratch, pool_format(follower->scratch, "%s:%s", login.user, login.secret));
        login.user = NULL;
    }
    if (config->routes.count == MAX_ROUTES)
        return fail_input(err, ORIGIN ": more than %d routes", MAX_ROUTES);
    SCOPED_FD held = memfd_create("secret", MFD_CLOEXEC);
    if (held < 0 || fd_write_all(held, login.secret, strlen(login.secret)) < 0)
        return fail_errno(err, "cannot hold the login for %s", mirror->at.host);
    struct route route = {
        .name = pool_format(pool, "registry-%zu", config->routes.count + 1),
        .origin = ORIGIN,
        .upstream = mirror->at,
        .tls = mirror->tls,
        .base_path = "",
        .from = {SOURCE_HELD, .held = fd_take(&held)},
        .header_name = "Authorization",
        .header_value = pool_format(pool, "%s {}", login.scheme),
        .basic_user = login.user ? pool_copy(pool, login.user) : NULL,
    };
    list_add(pool, route.from.words, route.name);
    list_add(pool, config->routes, route);
    return 0;
}

/* The caller chose these hosts, so they may have private addresses. But --allow still binds them.
 */
static int open_mirrors(struct follower *follower, const struct found_settings *found,
                        struct egress_config *config, struct error *err)
{
    bool allows_any = streq(config->allowed.items[0].host, ANY_HOST);
    list_each(mirror, follower->mirrors) {
        if (!policy_allows(config, mirror->at) && !allows_any)
            continue;
        if (!policy_allows(config, mirror->at))
            list_add(follower->pool, config->allowed, mirror->at);
        list_add(follower->pool, config->snapshot.mirrors, mirror->at);
        struct found_login login = login_for(follower->scratch, found, mirror);
        if (login.secret && !policy_route(config, mirror->at) &&
            add_route(follower, mirror, login, config, err) < 0)
            return -1;
    }
    return 0;
}

static bool is_overridden(const strings *variables, const char *const *variable)
{
    for (const char *const *later = variable + 1; later < variables->items + variables->count;
         later++) {
        if (strncmp(*later, *variable, strcspn(*variable, "=") + 1) == 0)
            return true;
    }
    return false;
}

/* Moves those of the profile's variables that are about packages to FOUND, where they win. */
static void take_given_variables(struct pool *pool, struct pool *scratch, struct profile *profile,
                                 struct found_settings *found)
{
    setting_list others = {0};
    list_each(given, profile->variables) {
        if (is_known_variable(given->value))
            list_add(scratch, found->variables, given->value);
        else if (strchr(given->value, '=') ||
                 !is_known_variable(pool_format(scratch, "%s=", given->value)))
            list_add(pool, others, *given);
    }
    profile->variables = others;
}

/* If there is none, planning will say so; until then, "/" keeps every file from being read. */
static const char *find_workspace(struct pool *pool, const struct host *host,
                                  const struct profile *profile)
{
    struct resolved workspace;
    struct error ignored;
    const char *path = NULL;
    return host_expand(pool, host, host->current_dir, profile->workspace ? profile->workspace : ".",
                       &path, &ignored) == 0 &&
                   resolve_existing(pool, path, &workspace)
               ? workspace.path
               : "/";
}

int mirrors_follow(struct pool *pool, const struct host *host, struct profile *profile,
                   struct egress_config *config, struct package_settings *settings,
                   struct error *err)
{
    SCOPED(pool_free) struct pool scratch = {0};
    struct follower follower = {pool, &scratch, {0}};
    struct found_settings found = package_config_read(
        &scratch, host, find_workspace(&scratch, host, profile), (const char *const *)environ);
    take_given_variables(pool, &scratch, profile, &found);
    list_each(variable, found.variables) {
        if (!is_overridden(&found.variables, variable))
            list_add(pool, settings->variables, take_urls(&follower, *variable));
    }
    list_each(line, found.lines)
        list_add(pool, settings->lines, take_urls(&follower, *line));
    list_each(text, found.urls)
        (void)take_urls(&follower, *text);
    list_each(path, found.certificate_files) {
        if (**path == '/')
            list_add(pool, config->snapshot.trust_files, pool_copy(pool, *path));
    }
    return open_mirrors(&follower, &found, config, err);
}

static void add_line(struct pool *pool, home_files *files, const char *line)
{
    const char *path = pool_copy_n(pool, line, strcspn(line, "\t"));
    const char *content = line + strlen(path) + 1;
    list_each(file, *files) {
        if (streq(file->path, path)) {
            file->content = pool_format(pool, "%s%s\n", file->content, content);
            return;
        }
    }
    list_add(pool, *files, (struct home_file){path, pool_format(pool, "%s\n", content)});
}

home_files mirrors_home_files(struct pool *pool, const struct package_settings *settings)
{
    home_files files = {0};
    list_each(line, settings->lines)
        add_line(pool, &files, *line);
    return files;
}

void mirrors_set_variables(struct pool *pool, const struct package_settings *settings,
                           struct profile *profile)
{
    setting_list variables = {0};
    list_each(variable, settings->variables)
        list_add(pool, variables, (struct setting){*variable, ORIGIN});
    list_each(variable, profile->variables)
        list_add(pool, variables, *variable);
    profile->variables = variables;
}
