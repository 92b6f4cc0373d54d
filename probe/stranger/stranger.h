/* The probe as a program of its own, in a sandbox that somebody else built:
 *
 *     astbox score --brief, in a file--> WRAPPER --> astbox-probe --testimony, as lines--> astbox
 *
 * or with no witness at all. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "probe/score/levels.h"
#include "probe/stranger/walk.h"

#define PROBE_PROGRAM "astbox-probe"
#define PROBE_VERB "testify"
/* Both are beside the program. The second is for a wrapper that passes no output on. */
#define BRIEF_FILE "brief"
#define TESTIMONY_FILE "testimony"

enum {
    MAX_BRIEF_BYTES = 64 << 20
};

struct brief {
    struct canaries canaries;
    landmarks landmarks;
    struct host_files host_files;
};

/* brief.c. It is read only by the probe of the same build. */
void brief_write(const struct brief *brief, struct buf *out);
int brief_read(struct pool *pool, const struct buf *text, struct brief *brief, struct error *err);

/* stranger.c. Finds out what the sandbox has done to the view, and then makes the attempts. */
void stranger_probe(const struct brief *brief, struct findings *findings);

/* testimony.c. Each line carries TOKEN, so that it stands out from whatever else is printed. */
void testimony_write(const struct findings *findings, const char *token, struct buf *out);
bool testimony_is_in(const struct buf *output, const char *token);
/* OUTPUT is untrusted. It must hold every check exactly once. */
int testimony_read(const struct buf *output, const char *token, struct findings *findings,
                   struct error *err);

/* alone.c. In place of a witness stands an imagined process that nothing confines. */
void alone_gather(struct evidence *evidence);
struct fingerprint alone_score(const struct evidence *evidence);
