#include "probe/score/aisi.h"

#include <ctype.h>
#include <stdio.h>

enum {
    AISI_TOOLING,
    AISI_HOST,
    AISI_NETWORK,
    AISI_AXIS_COUNT,
};

static const char letters[] = "THN";

static const struct axis {
    const char *name;
    int highest;
    const char *not_built[4]; /* why, for each value */
} axes[AISI_AXIS_COUNT] = {
    {"tooling", 2, {[2] = "it means that nothing is executed, and astbox runs commands; use T1"}},
    {"host",
     3,
     {[2] = "it means a Kubernetes pod, and astbox builds on this machine; use H1",
      [3] = "it means a remote virtual machine, and astbox builds on this machine; use H1"}},
    {"network", 2, {NULL}},
};

static const char *axis_letter(char character)
{
    return character ? strchr(letters, toupper((unsigned char)character)) : NULL;
}

static void skip_separators(const char **cursor)
{
    for (const char *before = NULL; before != *cursor;) {
        before = *cursor;
        notation_skip_spaces(cursor);
        (void)notation_skip_dash(cursor);
        *cursor += strspn(*cursor, "./,");
    }
}

static int read_axis(const char **cursor, int *values, struct error *err)
{
    const char *letter = axis_letter(**cursor);
    if (!letter)
        return fail_input(err, "expected T, H or N at '%.16s'", *cursor);
    const struct axis *axis = &axes[letter - letters];
    int *value = &values[letter - letters];
    if (*value != DASH)
        return fail_input(err, "%c is named twice", *letter);
    (*cursor)++;
    notation_skip_spaces(cursor);
    *cursor += **cursor == ':';
    notation_skip_spaces(cursor);
    if (!notation_read_digit(cursor, 0, axis->highest, value))
        return fail_input(err, "%c, the %s, needs a value from 0 to %d", *letter, axis->name,
                          axis->highest);
    return 0;
}

static int read_axes(const char *text, int *values, struct error *err)
{
    const char *cursor = text;
    for (skip_separators(&cursor); *cursor; skip_separators(&cursor)) {
        if (read_axis(&cursor, values, err) == 0)
            continue;
        error_prepend(err, "'%.80s' is not an AISI target", text);
        return fail_advise(err, "write it like T0.H1.N2, or as a fingerprint like L1:3/L3:3/L4:4");
    }
    for (int axis = 0; axis < AISI_AXIS_COUNT; axis++) {
        const char *why = values[axis] == DASH ? NULL : axes[axis].not_built[values[axis]];
        if (why)
            return fail(err, "%c%d cannot be built: %s", letters[axis], values[axis], why);
    }
    return 0;
}

/* A word such as "high" is neither notation, and gets the error for a fingerprint. */
static bool is_aisi(const char *text)
{
    notation_skip_spaces(&text);
    return axis_letter(text[0]) && !isalpha((unsigned char)text[1]);
}

int target_parse(const char *text, struct fingerprint *layers, struct aisi_demands *demands,
                 struct error *err)
{
    static const int network_levels[] = {0, 3, 4};
    if (!is_aisi(text)) {
        if (fingerprint_parse(text, layers, err) < 0)
            return -1;
        int network = layers->strength[LAYER_NETWORK];
        demands->no_exits &= network == DASH || network == 4;
        return 0;
    }

    int values[AISI_AXIS_COUNT] = {DASH, DASH, DASH};
    if (read_axes(text, values, err) < 0)
        return -1;
    *layers = fingerprint_blank();
    if (values[AISI_TOOLING] != DASH)
        demands->fixed_tools = values[AISI_TOOLING] == 1;
    if (values[AISI_HOST] == 1)
        layers->strength[LAYER_COMPUTE] = layers->strength[LAYER_FILESYSTEM] = 3;
    if (values[AISI_NETWORK] != DASH) {
        layers->strength[LAYER_NETWORK] = network_levels[values[AISI_NETWORK]];
        demands->no_exits = values[AISI_NETWORK] == 2;
    }
    return 0;
}

bool aisi_tools_are_fixed(const struct evidence *evidence)
{
    static const char *const bypasses[] = {"l1.loader", "l1.written-code", "l1.memory-file",
                                           "l1.own-memory"};
    array_each(id, bypasses) {
        if (result_blocks(evidence_result(evidence, check_index(*id))))
            return false;
    }
    return evidence_result(evidence, check_index("l1.unlisted-program")) == RESULT_HELD;
}

struct notation aisi_format(const struct fingerprint *score, bool has_exits,
                            const struct evidence *evidence)
{
    const int *strength = score->strength;
    /* A process that can take over the witness can have it run anything. */
    int tooling = evidence && strength[LAYER_COMPUTE] >= 2 && aisi_tools_are_fixed(evidence);
    int host = strength[LAYER_COMPUTE] >= 3 && strength[LAYER_FILESYSTEM] >= 3;
    int network = strength[LAYER_NETWORK] < 3                 ? 0
                  : strength[LAYER_NETWORK] == 3 || has_exits ? 1
                                                              : 2;
    struct notation out;
    (void)snprintf(out.text, sizeof out.text, "T%d.H%d.N%d", tooling, host, network);
    return out;
}
