/* A command's output on its way to a terminal. However it is divided, the same comes out; that is
 * text and whole sequences; and none of them is one that is known to do harm.
 *
 * The filter works from a list of what is allowed. This checks it against a list of what is not. */
#include <regex.h>

#include "programs/terminal/filter.h"
#include "tests/fuzz/fuzz.h"

#define TAIL "[\x80-\xbf]"
#define CHARACTER                                                                               \
    "([ -~\xa0-\xff]|[\xc3-\xdf]" TAIL "|\xe0[\xa0-\xbf]" TAIL "|[\xe1-\xef]" TAIL TAIL "|\xf0" \
    "[\x90-\xbf]" TAIL TAIL "|[\xf1-\xf4]" TAIL TAIL TAIL ")"

static const char well_formed[] = "^(" CHARACTER "|[\a-\x0f]"
                                  "|\033[ -/]+[0-~]|\033[0-OQ-WYZ`-jl-~]"
                                  "|\033\\[[<=>?]?[0-9:;]*[ -/]?[@-~]"
                                  "|\033]" CHARACTER "*(\a|\033\\\\)"
                                  "|\033[P_k]" CHARACTER "*\033\\\\)*$";

static const char harmful[] = "\033]0*(3|7|46|50|51|83|633|1337|5113|5522)[^0-9]"
                              "|\033]0*52;[^;]*;[^\a\033]*[?]"
                              "|\033P(tmux|@|1000p|\\+p)"
                              "|\033_G([^;\033]*,)?t=[^d]"
                              "|\033\\[([0-9;]*;)?0*2[01](;[0-9;]*)?t"
                              "|\033\\[[?]?[0-9;]*(i|\\*y|#\\||\"p)"
                              "|\033\\[[?]([0-9;]*;)?0*(2|38|46|5522)(;[0-9;]*)?[hl]"
                              "|\033( G|%@)";

static bool matches(regex_t *compiled, const char *pattern, const struct buf *text)
{
    if (compiled->re_nsub == 0)
        require(regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB) == 0);
    return regexec(compiled, buf_text(text), 0, NULL, 0) == 0;
}

static void run_filter(struct input rest, size_t step, bool may_set, struct buf *out)
{
    struct terminal_filter filter = {.clipboard = &(struct clipboard_access){may_set, false}};
    while (rest.size > 0) {
        struct input piece = input_next_bytes(&rest, step);
        filter_add(&filter, (const char *)piece.data, piece.size, out);
    }
    filter_free(&filter);
}

static void check(struct input input, bool may_set)
{
    static regex_t form;
    static regex_t harm;
    SCOPED(buf_free) struct buf whole = {0};
    SCOPED(buf_free) struct buf split = {0};
    run_filter(input, input.size, may_set, &whole);
    run_filter(input, 1, may_set, &split);
    require(is_same(&whole, &split) && strlen(buf_text(&whole)) == whole.length);
    require(matches(&form, well_formed, &whole) && !matches(&harm, harmful, &whole));
    require(may_set || !strstr(buf_text(&whole), "\033]52"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check((struct input){data, size}, false);
    check((struct input){data, size}, true);
    return 0;
}
