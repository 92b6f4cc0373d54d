#include "launcher/core/host.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/magic.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/process.h"
#include "common/resolve.h"
#include "common/text.h"

enum {
    MAX_SETTING_BYTES = 16384,
    NOBODY = 65534,
    /* Above the ranges that systemd and shadow hand to containers, and below 2^31. */
    FIRST_UNPRIVILEGED_ID = 2000000000,
};

static bool is_mapped(const char *map, unsigned long id)
{
    for (char *next = NULL;; map = next) {
        unsigned long first = strtoul(map, &next, 10);
        if (next == map)
            return false;
        (void)strtoul(next, &next, 10);
        unsigned long count = strtoul(next, &next, 10);
        if (id >= first && id - first < count)
            return true;
    }
}

/* Root in a namespace that holds no other id, as under `unshare -r`, is an ordinary user. */
static void choose_unprivileged_id(struct host *host)
{
    SCOPED(buf_free) struct buf map = {0};
    uid_t own = FIRST_UNPRIVILEGED_ID + (uid_t)process_own_id();
    bool known = file_read(AT_FDCWD, "/proc/self/uid_map", MAX_SETTING_BYTES, &map) == 0;
    host->unprivileged_id = !known || is_mapped(buf_text(&map), own) ? own : NOBODY;
    host->is_root = !known || is_mapped(buf_text(&map), host->unprivileged_id);
}

static const char *dir_variable(struct pool *pool, const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? pool_copy(pool, value) : NULL;
}

/* Service accounts are given a system directory for a home, which is nothing private. */
static const char *find_home(struct pool *pool, uid_t uid)
{
    static const char *const shared[] = {"/", "/bin", "/dev", "/usr/bin", "/usr/sbin"};
    const char *home = dir_variable(pool, "HOME");
    const struct passwd *account = home ? NULL : getpwuid(uid);
    if (account && account->pw_dir[0] == '/')
        home = pool_copy(pool, account->pw_dir);
    struct stat status;
    if (home && checked_stat(home, &status) == 0 && !S_ISDIR(status.st_mode))
        return NULL;
    array_each(dir, shared) {
        if (home && streq(home, *dir))
            return NULL;
    }
    return home;
}

static const char *find_state(struct pool *pool, const struct host *host)
{
    const char *base = dir_variable(pool, "XDG_STATE_HOME");
    if (base)
        return path_join(pool, base, "astbox");
    /* Under sudo the home may be someone else's, who could not remove what root left there. */
    struct stat status;
    if (host->home && checked_stat(host->home, &status) == 0 && status.st_uid == host->uid &&
        checked_access(host->home, W_OK) == 0)
        return path_join(pool, host->home, ".local/state/astbox");
    return pool_format(pool, "/tmp/astbox-%u", host->uid);
}

static const char *cgroup_version(void)
{
    struct statfs filesystem;
    if (checked_note(statfs("/sys/fs/cgroup", &filesystem), "/sys/fs/cgroup") < 0)
        return "none";
    if (filesystem.f_type == CGROUP2_SUPER_MAGIC)
        return "v2";
    return filesystem.f_type == TMPFS_MAGIC ? "v1" : "none";
}

void host_inspect(struct pool *pool, struct host *host)
{
    *host = (struct host){.uid = geteuid(), .gid = getegid(), .cgroup = cgroup_version()};
    if (host->uid == 0)
        choose_unprivileged_id(host);

    struct utsname names;
    host->kernel = pool_copy(pool, uname(&names) == 0 ? names.release : "unknown");
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi < 0 && errno != ENOSYS && errno != EPERM) /* as a container's filter may say */
        (void)checked_note(-1, "the kernel's Landlock");
    host->landlock_abi = abi < 0 ? 0 : (int)abi;

    char *dir = getcwd(NULL, 0);
    (void)checked_note(dir ? 0 : -1, "the current folder");
    host->current_dir = dir ? pool_copy(pool, dir) : NULL;
    free(dir);
    host->home = find_home(pool, host->uid);
    host->config_home = dir_variable(pool, "XDG_CONFIG_HOME");
    if (!host->config_home && host->home)
        host->config_home = path_join(pool, host->home, ".config");
    host->state = find_state(pool, host);
}

int host_expand(struct pool *pool, const struct host *host, const char *base, const char *path,
                const char **expanded, struct error *err)
{
    if (!*path)
        return fail_input(err, "the path is empty");
    if (streq(path, "~") || starts_with(path, "~/")) {
        if (!host->home)
            return fail_input(err, "%s: this account has no home; set HOME", path);
        *expanded = pool_format(pool, "%s%s", host->home, path + 1);
        return 0;
    }
    if (path[0] != '/' && !base)
        return fail_input(err, "%s: the current folder no longer exists", path);
    *expanded = path_join(pool, base, path);
    return 0;
}

const char *host_profile_path(struct pool *pool, const struct host *host, const char *dir,
                              const char *path)
{
    if (starts_with(path, "~/") && host->home)
        return path_join(pool, host->home, path + 2);
    return path_join(pool, dir, path);
}

const char *host_find_program(struct pool *pool, const struct host *host, const char *dir,
                              const char *name)
{
    if (strchr(name, '/'))
        return host_profile_path(pool, host, dir, name);
    const char *search_path = getenv("PATH");
    strings places = text_split(pool, search_path ? search_path : "", ":");
    list_each(place, places) {
        const char *path = path_join(pool, *place, name);
        if (path[0] == '/' && checked_access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

const char *host_own_program(struct pool *pool, const char *name, struct error *err)
{
    struct resolved self;
    const char *dir =
        resolve_existing(pool, "/proc/self/exe", &self) ? path_parent(pool, self.path) : NULL;
    const char *path = dir ? path_join(pool, dir, name) : NULL;
    if (path && checked_access(path, X_OK) == 0)
        return path;
    error_set(err, ERROR_FAILED, 0, "%s must be beside astbox, in %s", name,
              dir ? dir : "a folder that /proc/self/exe does not show");
    return NULL;
}
