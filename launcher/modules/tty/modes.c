#include "launcher/modules/tty/modes.h"

#include <signal.h>
#include <unistd.h>

#define INPUT_FLAGS (ICRNL | IGNCR | ISTRIP | IXON | IXANY | IUTF8 | IMAXBEL)
#define LOCAL_FLAGS (ISIG | ICANON | IEXTEN | NOFLSH | ECHO | ECHOE | ECHOK | ECHONL | ECHOKE)

static const int editing_keys[] = {VERASE, VKILL, VEOF, VEOL, VEOL2, VWERASE, VREPRINT, VLNEXT};

static const struct signal_key {
    int index;
    int signal_number;
} signal_keys[] = {{VINTR, SIGINT}, {VQUIT, SIGQUIT}, {VSUSP, SIGTSTP}};

bool modes_add_returns(const struct termios *modes)
{
    return (modes->c_oflag & OPOST) && (modes->c_oflag & ONLCR);
}

struct termios modes_mirror(const struct termios *outer, const struct termios *inner)
{
    struct termios modes = *outer;
    modes.c_iflag = (outer->c_iflag & ~INPUT_FLAGS) | (inner->c_iflag & INPUT_FLAGS);
    modes.c_lflag = (outer->c_lflag & ~LOCAL_FLAGS) | (inner->c_lflag & LOCAL_FLAGS);
    /* Without ECHOCTL, the echo of the terminal's own replies would be output that no filter has
     * seen, and the editing keys could cut it into other sequences. */
    modes.c_lflag |= ECHOCTL;
    if (!(inner->c_lflag & ICANON)) /* single keys are echoed inside */
        modes.c_lflag &= ~ECHO;
    if (!modes_add_returns(inner))
        modes.c_oflag &= ~OPOST;
    array_each(key, editing_keys)
        modes.c_cc[*key] = inner->c_cc[*key];
    array_each(key, signal_keys) {
        if (inner->c_cc[key->index] != outer->c_cc[key->index])
            modes.c_cc[key->index] = _POSIX_VDISABLE;
    }
    /* The inner terminal does its own counting and timing. */
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    return modes;
}

bool modes_match(const struct termios *left, const struct termios *right)
{
    return left->c_iflag == right->c_iflag && left->c_oflag == right->c_oflag &&
           left->c_lflag == right->c_lflag &&
           memcmp(left->c_cc, right->c_cc, sizeof left->c_cc) == 0;
}

int modes_signal_of(const struct termios *modes, cc_t key)
{
    array_each(known, signal_keys) {
        if ((modes->c_lflag & ISIG) && key != _POSIX_VDISABLE && key == modes->c_cc[known->index])
            return known->signal_number;
    }
    return 0;
}
