#include "programs/terminal/sequences.h"

#include <strings.h>

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define BASE64 LETTERS DIGITS "+/="

static bool has_only(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

/* What follows PREFIX in TEXT, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Whether LIST, whose words are divided by commas, has the first LENGTH bytes of WORD. */
static bool is_listed(const char *list, const char *word, size_t length)
{
    for (;; list++) {
        size_t listed = strcspn(list, ",");
        if (listed == length && strncmp(list, word, length) == 0)
            return true;
        list += listed;
        if (!*list)
            return false;
    }
}

/* Left out: 8-bit replies (ESC SP G), leaving UTF-8 (ESC % @), and locking memory. */
bool sequence_allows_escape(const char *body)
{
    if (strlen(body) == 1)
        return strchr("6789=>DEHMNOZcgno|}~", body[0]) != NULL;
    bool picks_character_set = strchr("()*+-./", body[0]) && strlen(body) <= 3;
    return picks_character_set || is_listed("#3,#4,#5,#6,#8,%G", body, strlen(body));
}

/* Left out: VT52 and Tektronix emulation (2, 38), printing (18, 19), logging (46), the selection
 * (1040, 1041, 1044), and kitty's reports of the clipboard (5522). */
#define PRIVATE_MODES                                                                          \
    "1,3,4,5,6,7,8,9,12,25,40,45,47,66,67,69,80,1000,1001,1002,1003,1004,1005,1006,1007,1015," \
    "1016,1034,1036,1039,1047,1048,1049,1070,2004,2026,2027,2031,2048,7727,8452,9001"

/* Sizes, and the stack of titles. Left out: reports of the title (20, 21), and moving windows. */
#define WINDOW_OPERATIONS                                                                \
    "14,14;0,14;2,15,16,18,19,22,22;0,22;1,22;2,22;0;0,22;1;0,22;2;0,23,23;0,23;1,23;2," \
    "23;0;0,23;1;0,23;2;0"

/* Left out, among others: media copy (i), and the checksum (* y) and attributes (# |) of an area of
 * the screen. */
static const struct csi_rule {
    const char *prefix;
    const char *intermediates;
    const char *finals;
    const char *parameters; /* the lists that are allowed, or NULL for any */
    const char *modes;      /* or else, the numbers that a list may have */
} csi_rules[] = {
    {"", "", "@ABCDEFGHIJKLMPSTXZ^`abcdefgjkmqrsux", NULL, NULL},
    {"", "", "hl", NULL, "4,20,34"},
    {"", "", "n", "5,6", NULL},
    {"", "", "t", WINDOW_OPERATIONS, NULL},
    {"", " ", "@Aq", NULL, NULL},     /* scrolling sideways; the cursor's shape */
    {"", "!", "p", NULL, NULL},       /* soft reset */
    {"", "\"", "q", NULL, NULL},      /* protection from erasing */
    {"", "#", "PQpq{}", NULL, NULL},  /* stacks of colours and attributes */
    {"", "$", "prtvxz{", NULL, NULL}, /* a mode's state; drawing rectangles */
    {"", "'", "}~", NULL, NULL},      /* inserting and deleting columns */
    {"", "*", "x", NULL, NULL},
    {"?", "", "JKSWcmu", NULL, NULL},
    {"?", "", "hlrs", NULL, PRIVATE_MODES},
    {"?", "", "n", "6,996", NULL}, /* the cursor; dark or light */
    {"?", "$", "p", NULL, NULL},
    {">", "", "cmnpqsu", NULL, NULL}, /* versions, and keyboard protocols */
    {"=", "", "cu", NULL, NULL},
    {"<", "", "u", NULL, NULL},
};

static bool are_all_listed(const char *list, const char *parameters, size_t length)
{
    for (size_t start = 0; start <= length;) {
        size_t number = strspn(parameters + start, DIGITS ":");
        if (!is_listed(list, parameters + start, number))
            return false;
        start += number + 1;
    }
    return true;
}

bool sequence_allows_csi(const char *body)
{
    array_each(rule, csi_rules) {
        const char *parameters = after(body, rule->prefix);
        size_t length = parameters ? strspn(parameters, DIGITS ":;") : 0;
        const char *final = parameters ? after(parameters + length, rule->intermediates) : NULL;
        if (!final || strlen(final) != 1 || !strchr(rule->finals, *final))
            continue;
        if (rule->modes)
            return are_all_listed(rule->modes, parameters, length);
        return !rule->parameters || is_listed(rule->parameters, parameters, length);
    }
    return false;
}

/* A click on a link of another scheme would start whichever program is registered for it. */
static bool allows_link(const char *text)
{
    static const char *const schemes[] = {"http://", "https://", "file:", "mailto:"};
    const char *address = strchr(text, ';');
    if (!address)
        return false;
    address++;
    array_each(scheme, schemes) {
        if (strncasecmp(address, *scheme, strlen(*scheme)) == 0)
            return true;
    }
    return *address == '\0';
}

/* After a number, ConEmu's are commands: 4 shows progress, and others run programs. */
static bool allows_notification(const char *text)
{
    const char *progress = after(text, "4;");
    return progress ? has_only(progress, DIGITS ";") : *text && !strchr(DIGITS " +-", *text);
}

/* kitty's. Left out: icons, which name files, and all that is answered. */
static bool allows_kitty_notification(const char *text)
{
    for (; *text != ';'; text += *text == ':') {
        size_t length = strspn(text, LETTERS DIGITS "=_-");
        if (!starts_with(text, "i=") &&
            !is_listed("d=0,d=1,e=0,e=1,p=title,p=body,a=focus", text, length))
            return false;
        text += length;
    }
    return true;
}

static bool allows_colours(const char *text)
{
    return has_only(text, LETTERS DIGITS ";:/#?. ");
}

static bool allows_pointer(const char *text)
{
    return has_only(text, LETTERS "_-<>=,");
}

/* Only the marks. Their options can carry a command line for the terminal to run again. */
static bool allows_prompt_mark(const char *text)
{
    return *text && strchr("ABCD", *text) && has_only(text + 1, DIGITS ";");
}

static bool allows_desktop_notification(const char *text)
{
    return starts_with(text, "notify;");
}

/* Left out, among others: X properties (3), the current directory (7), log files (46), fonts (50),
 * the clipboard (52, 5522), iTerm2's commands (1337) and kitty's file transfer (5113). */
static const struct osc_rule {
    const char *numbers;
    bool (*allows)(const char *text); /* NULL for any text */
} osc_rules[] = {
    {"0,1,2,66", NULL}, /* titles; kitty's large text */
    {"4,5,10,11,12,17,19,104,105,110,111,112,117,119", allows_colours},
    {"8", allows_link},
    {"9", allows_notification},
    {"22", allows_pointer},
    {"99", allows_kitty_notification},
    {"133", allows_prompt_mark},
    {"777", allows_desktop_notification},
};

static bool allows_osc(const char *body)
{
    size_t length = strcspn(body, ";");
    const char *text = body + length + (body[length] == ';');
    array_each(rule, osc_rules) {
        if (is_listed(rule->numbers, body, length))
            return !rule->allows || rule->allows(text);
    }
    return false;
}

/* Some terminals repeat a request that they do not know, which would type it into the shell. */
static bool allows_dcs(const char *body)
{
    const char *setting = after(body, "$q");
    const char *capabilities = after(body, "+q");
    const char *sixels = after(body + strspn(body, DIGITS ";"), "q");
    if (setting)
        return is_listed("m,r,s, q,\"p,\"q,>4m", setting, strlen(setting));
    if (capabilities)
        return has_only(capabilities, DIGITS "ABCDEFabcdef;");
    if (sixels)
        return has_only(sixels, LETTERS DIGITS "?@[\\]^_`{|}~!\"#$-; ");
    return streq(body, "=1s") || streq(body, "=2s"); /* held updates */
}

/* kitty's images, if their data comes with them. With another medium (t), the terminal would open a
 * file of the host's, tell whether it exists, and might delete it. */
static bool allows_apc(const char *body)
{
    const char *keys = after(body, "G");
    while (keys && *keys && *keys != ';') {
        if (!strchr(LETTERS, keys[0]) || keys[1] != '=')
            return false;
        size_t length = 2 + strspn(keys + 2, LETTERS DIGITS "-");
        if ((keys[0] == 't' && !is_listed("t=d", keys, length)) || !strchr(",;", keys[length]))
            return false;
        keys += length + (keys[length] == ',');
    }
    return keys && has_only(keys + (*keys == ';'), BASE64);
}

bool sequence_allows_string(char kind, const char *body)
{
    switch (kind) {
    case ']':
        return allows_osc(body);
    case 'P':
        return allows_dcs(body);
    case '_':
        return allows_apc(body);
    default:
        return kind == 'k'; /* a window's name, in screen and tmux */
    }
}

bool sequence_sets_clipboard(char kind, const char *body)
{
    const char *targets = kind == ']' ? after(body, "52;") : NULL;
    const char *data = targets ? after(targets + strspn(targets, "cpqs01234567"), ";") : NULL;
    return data && has_only(data, BASE64);
}

bool sequence_is_query(bool is_csi, const char *body)
{
    if (!is_csi)
        return streq(body, "Z");
    const char *parameters = body + strspn(body, "?>=<");
    const char *ending = parameters + strspn(parameters, DIGITS ":;");
    const char *queries = *body == '?' ? "S,m,n,u,$p" : *body == '>' ? "c,q" : "c,n,t,x,$p";
    return is_listed(queries, ending, strlen(ending));
}

bool sequence_can_replay_string(char kind, const char *body)
{
    enum {
        MOST_BYTES = 4096
    };
    return strnlen(body, MOST_BYTES) < MOST_BYTES &&
           (kind == 'k' || (kind == ']' && is_listed("0,1,2,8,66", body, strcspn(body, ";"))));
}
