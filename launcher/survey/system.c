/* The system's own folders and the toolchains that PATH finds outside them, or else an image. */
#include <fcntl.h>
#include <stdlib.h>

#include "common/fd.h"
#include "common/path.h"
#include "common/policies.h"
#include "common/text.h"
#include "launcher/survey/surveyor.h"

static void share_unasked(struct surveyor *surveyor, const char *path, enum share_role role)
{
    struct survey *survey = surveyor->survey;
    struct resolved place;
    if (!resolve_existing(surveyor->pool, path, &place) ||
        path_within_any(place.path, &surveyor->hidden) || untrusted_link(survey, &place))
        return;
    const struct share *holder = share_holding(survey, place.path);
    /* A private home covers the system folder that it lies in, as with /opt/app. */
    bool behind_home = holder && holder->role == SHARE_SYSTEM &&
                       path_within(place.path, survey->home) &&
                       path_within(survey->home, holder->path);
    if (!holder || behind_home) {
        add_share(surveyor, &place, role, false);
        return;
    }
    list_each(link, place.links)
        list_add(surveyor->pool, survey->links, *link);
}

/* An image's own are those of the machine that built it. Where the exits have a file to give,
 * survey_exits gives it. */
static void seed_names(struct surveyor *surveyor, const char *path, const char *from_exits,
                       bool from_host)
{
    enum {
        MAX_NAMES_BYTES = 16 * 1024 * 1024
    };
    if (from_exits && *from_exits)
        return;
    SCOPED(buf_free) struct buf text = {0};
    if (from_host)
        (void)file_read(AT_FDCWD, path, MAX_NAMES_BYTES, &text);
    list_add(surveyor->pool, surveyor->survey->seeds,
             (struct seed){path, pool_copy(surveyor->pool, buf_text(&text)), "for the image"});
}

int survey_image(struct surveyor *surveyor)
{
    const struct setting *rootfs = &surveyor->profile->rootfs;
    struct survey *survey = surveyor->survey;
    struct error *err = surveyor->err;
    if (!rootfs->value)
        return 0;
    if (surveyor->profile->tools.count > 0)
        return fail_input(
            err, "%s: a list of tools names the host's programs, so it cannot go with an image",
            rootfs->origin);
    const char *base =
        starts_with(rootfs->origin, "--") ? surveyor->host->current_folder : survey->workspace;
    const char *path = NULL;
    struct resolved place;
    if (host_expand(surveyor->pool, surveyor->host, base, rootfs->value, &path, err) < 0)
        return fail_within(err, "%s", rootfs->origin);
    if (!*rootfs->value || !resolve_existing(surveyor->pool, path, &place) ||
        !S_ISDIR(place.status.st_mode))
        return fail_input(err, "%s: '%s' is not a folder; unpack an image into one", rootfs->origin,
                          rootfs->value);
    if (path_within(survey->home, place.path) || path_within(survey->workspace, place.path))
        return fail_input(err, "%s: %s holds your home or the workspace, so it is no image",
                          rootfs->origin, place.path);
    const struct link *link = untrusted_link(survey, &place);
    if (link)
        return fail_input(
            err, "%s: %s is a link that a sandbox could have made; if you do mean %s, name that",
            rootfs->origin, link->path, place.path);
    list_each(share, survey->shares) {
        if (share->writable && path_within(share->path, place.path))
            return fail_input(err, "%s: %s is part of the image, which is never changed",
                              share->origin, share->path);
    }

    survey->image = (struct share){place.path, SHARE_SYSTEM, false, place.status, rootfs->origin};
    add_guard(surveyor, place.path, "the image");
    const struct egress_plan *exits = surveyor->scope.exits;
    bool is_apart = surveyor->scope.network;
    seed_names(surveyor, "/etc/resolv.conf", is_apart ? exits->resolv_conf : NULL, !is_apart);
    seed_names(surveyor, "/etc/hosts", exits->hosts, true);
    return 0;
}

void survey_system(struct surveyor *surveyor)
{
    static const char *const watched[] = {"/etc", "/usr"};
    struct resolved place;
    array_each(path, watched) {
        if (resolve_existing(surveyor->pool, *path, &place))
            add_landmark(surveyor, LANDMARK_SYSTEM_FOLDER, &place);
    }
    if (!surveyor->scope.filesystem || surveyor->survey->image.path)
        return;
    policy_each(path, policy_system_paths)
        share_unasked(surveyor, *path, SHARE_SYSTEM);

    /* It is often a link into /run. */
    if (!surveyor->scope.network)
        share_unasked(surveyor, "/etc/resolv.conf", SHARE_SYSTEM);
    /* Only a login reads it, and what it sets may be secret without looking so. */
    if (surveyor->scope.credentials &&
        resolve_existing(surveyor->pool, "/etc/environment", &place) && place.status.st_size > 0 &&
        !is_granted_within(surveyor->survey, place.path))
        add_cover(surveyor, &place, COVER_SECRET, "");
}

/* A stray entry in PATH must not show the home, or a folder that everyone shares. */
static bool may_be_toolchain(const struct surveyor *surveyor, const char *path)
{
    static const char *const shared[] = {"/dev/shm", "/run", "/tmp", "/var/tmp"};
    struct resolved place;
    if (!resolve_existing(surveyor->scratch, path, &place))
        return false;
    array_each(folder, shared) {
        if (path_within(*folder, place.path))
            return false;
    }
    return !path_within(surveyor->survey->home, place.path) && !path_within(place.path, "/proc") &&
           !path_within(place.path, "/dev");
}

static void share_toolchain(struct surveyor *surveyor, const char *path)
{
    if (may_be_toolchain(surveyor, path))
        share_unasked(surveyor, path, SHARE_TOOLCHAIN);
}

/* The home that holds FOLDER (such as "/.pyenv") in ENTRY, or NULL. It need not be $HOME, which a
 * test or a CI job may have moved while PATH stayed as it was. */
static const char *home_in(struct surveyor *surveyor, const char *entry, const char *folder)
{
    const char *found = strstr(entry, folder);
    if (!found || !strchr("/", found[strlen(folder)]))
        return NULL;
    const char *home = pool_copy_n(surveyor->scratch, entry, (size_t)(found - entry));
    bool is_distinctive = folder[1] == '.';
    return is_distinctive || streq(home, surveyor->survey->home) ? home : NULL;
}

static void list_known(struct surveyor *surveyor, const char *const *table, const char *entry,
                       strings *paths)
{
    struct pool *scratch = surveyor->scratch;
    policy_each(line, table) {
        size_t length = strcspn(*line, " ");
        const char *home = home_in(surveyor, entry, pool_copy_n(scratch, *line + 1, length - 1));
        strings parts = text_split(scratch, home ? *line + length : "", " ");
        list_each(part, parts)
            strings_add_once(scratch, paths, path_join(scratch, home, *part + strlen("~/")));
    }
}

static void list_prefix(struct surveyor *surveyor, const char *entry, strings *paths)
{
    const char *prefix = path_parent(surveyor->scratch, entry);
    if (!ends_with(entry, "/bin") || share_holding(surveyor->survey, prefix) ||
        !may_be_toolchain(surveyor, prefix))
        return;
    policy_each(part, policy_prefix_parts)
        strings_add_once(surveyor->scratch, paths, path_join(surveyor->scratch, prefix, *part));
}

/* ENTRY is absolute. What a table knows goes in KNOWN, and the rest in OTHERS. */
static void list_entry(struct surveyor *surveyor, const char *entry, strings *known,
                       strings *others)
{
    struct resolved real = {0};
    if (!resolve_existing(surveyor->scratch, entry, &real))
        real.path = entry;
    else if (untrusted_link(surveyor->survey, &real))
        return;
    strings_add_once(surveyor->scratch, others, entry);

    /* Installers write ~/.local/share/../bin, which works only if ~/.local/share is there. */
    const char *detour = strstr(entry, "/../");
    struct resolved passed;
    if (detour &&
        resolve_existing(surveyor->pool,
                         pool_copy_n(surveyor->scratch, entry, (size_t)(detour - entry)), &passed))
        list_add(surveyor->pool, surveyor->survey->seeds,
                 (struct seed){passed.path, NULL, "on the way to a toolchain"});

    const char *names[] = {detour ? real.path : entry, real.path};
    array_each(name, names) {
        list_known(surveyor, policy_toolchains, *name, known);
        if (surveyor->scope.network && !surveyor->profile->session)
            list_known(surveyor, policy_offline_caches, *name, known);
    }
    if (!path_within_any(names[0], known) && !path_within_any(names[1], known))
        list_prefix(surveyor, names[0], others);
}

void survey_toolchains(struct surveyor *surveyor)
{
    const char *search_path = surveyor->survey->image.path ? NULL : getenv("PATH");
    strings entries = text_split(surveyor->scratch, search_path ? search_path : "", ":");
    strings known = {0};
    strings others = {0};
    list_each(spelling, entries) {
        size_t length = strlen(*spelling) - ends_with(*spelling, "/");
        const char *entry = pool_copy_n(surveyor->scratch, *spelling, length);
        const struct share *holder = share_holding(surveyor->survey, entry);
        bool in_system =
            holder && holder->role == SHARE_SYSTEM && !path_within(entry, surveyor->survey->home);
        if (entry[0] == '/' && !in_system)
            list_entry(surveyor, entry, &known, &others);
    }
    list_each(path, known)
        share_toolchain(surveyor, *path);
    list_each(path, others)
        share_toolchain(surveyor, *path);
}
