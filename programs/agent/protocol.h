/* astbox-agent reads the user's own files for an agent, and answers with copies that hold no
 * secret. It merges settings with those of the kept home, which the agent writes too. It finds its
 * request in the memory that it was forked with, and sends one reply for each file, in order, and
 * then one for AGENT_LEDGER. */
#pragma once

#include "common/codec.h"

/* In the kept home: the user's settings as they were last brought in, so that one which the
 * user has removed since can be told from one that the agent has added. */
#define AGENT_LEDGER ".local/state/astbox-agent.json"

enum {
    AGENT_MAX_FILE_BYTES = 32 << 20
};

enum agent_format {
    AGENT_FORMAT_TEXT,
    AGENT_FORMAT_JSON, /* with comments and trailing commas */
    AGENT_FORMAT_TOML,
    AGENT_FORMAT_YAML,
};

struct agent_file {
    enum agent_format format;
    const char *source; /* the user's file, through no link; NULL if there is none */

    /* The rest is for settings, which are merged, and not for a file that is only copied. KEEP and
     * DROP hold dotted paths of shell-style patterns. There and in SET, a key may be $WORKSPACE or
     * $PROJECT. */
    const char *name; /* relative to the home; NULL for a copy */
    strings keep;     /* with none, all is kept */
    strings drop;
    strings set; /* JSON objects */
};

struct agent_request {
    const char *home; /* the kept one, on the host; it may not exist yet */
    const char *workspace;
    const char *project;
    LIST(struct agent_file) files;
};

struct agent_reply {
    const char *text;         /* NULL if there is nothing to write */
    const char *problem;      /* why the user's file was left out, or NULL */
    const char *kept_problem; /* why the kept home's was left as it is, or NULL */
};

static inline void agent_transfer_reply(struct codec *codec, struct agent_reply *reply)
{
    codec_text(codec, &reply->text);
    codec_text(codec, &reply->problem);
    codec_text(codec, &reply->kept_problem);
}

/* The helper's main, for an agent_request. It needs CONFINE_INSPECT. */
int agent_helper_main(void *data, int channel);
