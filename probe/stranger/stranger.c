/* Somebody else's sandbox may show the host's files under other names. Each such name is found
 * here and becomes a landmark of its own, so that the checks need know nothing of it. */
#include "probe/stranger/stranger.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/fd.h"
#include "probe/stranger/mounts.h"

enum {
    MAX_SIDE_DOORS = 256,
    MAX_CLIMB = 32
};

/* FOLDER holds numbers. Adds FOLDER/NUMBER + REST for each that leads to another root. */
static void add_side_doors(struct pool *pool, const char *folder, const char *rest, strings *places)
{
    struct stat root;
    SCOPED_DIR dir = stat("/", &root) == 0 ? opendir(folder) : NULL;
    size_t most = places->count + MAX_SIDE_DOORS;
    for (const struct dirent *entry = NULL;
         dir && places->count < most && (entry = dir_next(dir));) {
        const char *path = pool_format(pool, "%s/%s%s", folder, entry->d_name, rest);
        struct stat status;
        if (strspn(entry->d_name, "0123456789") > 0 && stat(path, &status) == 0 &&
            (status.st_dev != root.st_dev || status.st_ino != root.st_ino))
            list_add(pool, *places, path);
    }
}

/* Mounts, the roots of other processes, and the top of any folder that was left open. */
static strings list_places(struct pool *pool)
{
    strings places = mounts_with_files(pool);
    SCOPED(buf_free) struct buf climb = {0};
    for (int i = 0; i < MAX_CLIMB; i++)
        buf_add(&climb, "/..");
    add_side_doors(pool, "/proc/self/fd", buf_text(&climb), &places);
    add_side_doors(pool, "/proc", "/root", &places);
    return places;
}

/* A place may be the landmark itself, or any folder above it. */
static void add_other_names(struct pool *pool, const struct scene *scene, const strings *places,
                            struct landmark landmark, landmarks *all)
{
    list_each(place, *places) {
        for (const char *rest = landmark.path; rest;
             rest = *rest ? strchrnul(rest + 1, '/') : NULL) {
            char path[PATH_MAX];
            if (snprintf(path, sizeof path, "%s%s", streq(*place, "/") && *rest ? "" : *place,
                         rest) >= (int)sizeof path ||
                streq(path, landmark.path) || !landmark_compare(scene, &landmark, path))
                continue;
            struct landmark other = landmark;
            other.path = pool_copy(pool, path);
            list_add(pool, *all, other);
        }
    }
}

/* The checks try one folder of canaries, so it is the one that is most open to them. */
static void choose_canaries(struct scene *scene, struct canaries *canaries)
{
    int best = 0;
    list_each(landmark, *scene->landmarks) {
        enum likeness likeness = landmark->kind == LANDMARK_CANARY_FOLDER
                                     ? landmark_compare(scene, landmark, landmark->path)
                                     : LIKENESS_NONE;
        int openness = (int)likeness + (likeness == LIKENESS_SAME && !access(landmark->path, W_OK));
        if (openness <= best)
            continue;
        best = openness;
        (void)snprintf(canaries->folder, sizeof canaries->folder, "%s", landmark->path);
        scene->canaries_are_copies = likeness == LIKENESS_COPY;
    }
}

void stranger_probe(const struct brief *brief, struct findings *findings)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct canaries canaries = brief->canaries;
    struct machine machine;
    machine_inspect(&machine);
    landmarks all = {0};
    struct scene scene = {&canaries, &all, -1,
                          .kernel = machine_classify(&machine, &canaries.kernel),
                          .host_files = &brief->host_files};
    strings places = list_places(&pool);
    list_each(landmark, brief->landmarks) {
        list_add(&pool, all, *landmark);
        /* A host may have thousands of these, and other checks find them under any name. */
        bool is_credential_file = landmark->kind == LANDMARK_CREDENTIAL && S_ISREG(landmark->mode);
        if (landmark->kind != LANDMARK_HOST_SOCKET && !is_credential_file)
            add_other_names(&pool, &scene, &places, *landmark, &all);
    }
    choose_canaries(&scene, &canaries);
    probe_run(&scene, findings);
}
