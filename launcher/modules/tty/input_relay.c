#include "launcher/modules/tty/input_relay.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "launcher/modules/tty/input_file.h"

enum {
    PIECE_BYTES = 65536
};

static bool is_seekable(const struct input_relay *relay)
{
    return S_ISREG(relay->type) || S_ISBLK(relay->type);
}

static sigset_t only_sigio(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGIO);
    return set;
}

/* Poll tells when a pipe has room, but only SIGIO tells of the read that empties it. */
static int open_pipe(struct input_relay *relay)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    SCOPED_FD inside = ends[0];
    relay->pipe = ends[1];
    sigset_t sigio = only_sigio();
    /* The mode lets root's sandbox, which is another user on the host, open /dev/stdin. */
    if (fchmod(inside, 0444) < 0 ||
        (relay->reads = signalfd(-1, &sigio, SFD_CLOEXEC | SFD_NONBLOCK)) < 0 ||
        fcntl(relay->pipe, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}) < 0 ||
        fcntl(relay->pipe, F_SETFL, O_NONBLOCK) < 0 ||
        (S_ISFIFO(relay->type) && (relay->null = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0))
        return -1;
    return fd_take(&inside);
}

int input_relay_open(struct input_relay *relay, const struct stat *status)
{
    relay->type = status->st_mode;
    int flags = fcntl(STDIN_FILENO, F_GETFL);
    if (flags < 0)
        return -1;
    if ((flags & O_PATH) || (flags & O_ACCMODE) == O_WRONLY)
        return open("/dev/null", O_WRONLY | O_CLOEXEC); /* no more readable than it was */
    if (is_seekable(relay) && (relay->start = lseek(STDIN_FILENO, 0, SEEK_CUR)) < 0) {
        if (errno != ESPIPE)
            return -1;
        relay->type = S_IFCHR;
    }
    if (S_ISREG(relay->type))
        relay->file = input_file_open(STDIN_FILENO, status);
    if (relay->file < 0)
        return open_pipe(relay);
    return lseek(relay->file, relay->start, SEEK_SET) < 0
               ? -1
               : fcntl(relay->file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/* A device cannot be read without taking the bytes. */
static ssize_t peek(const struct input_relay *relay, char *bytes)
{
    if (S_ISSOCK(relay->type))
        return recv(STDIN_FILENO, bytes, PIECE_BYTES, MSG_PEEK | MSG_DONTWAIT);
    if (is_seekable(relay))
        return pread(STDIN_FILENO, bytes, PIECE_BYTES, lseek(STDIN_FILENO, 0, SEEK_CUR));
    int room = fcntl(relay->pipe, F_GETPIPE_SZ);
    if (room < 0)
        return -1;
    if (fd_wait(STDIN_FILENO, POLLIN, 0))
        return read(STDIN_FILENO, bytes, room < PIECE_BYTES ? (size_t)room : PIECE_BYTES);
    errno = EAGAIN;
    return -1;
}

/* Returns how many bytes it put in the pipe, and 0 at the end of the input. */
static ssize_t offer(struct input_relay *relay)
{
    if (S_ISFIFO(relay->type))
        return tee(STDIN_FILENO, relay->pipe, INT32_MAX, SPLICE_F_NONBLOCK);
    char *bytes = buf_reserve(&relay->piece, PIECE_BYTES);
    ssize_t length = peek(relay, bytes);
    return length > 0 ? write(relay->pipe, bytes, (size_t)length) : length;
}

/* Returns -1 with errno if the bytes may still be there, and so would be offered twice. */
static int consume(struct input_relay *relay, size_t length)
{
    relay->offered = 0;
    ssize_t result = 0;
    if (length == 0)
        return 0;
    if (S_ISFIFO(relay->type))
        result = splice(STDIN_FILENO, NULL, relay->null, NULL, length, SPLICE_F_NONBLOCK);
    else if (S_ISSOCK(relay->type))
        result = recv(STDIN_FILENO, relay->piece.data, length, MSG_DONTWAIT);
    else if (is_seekable(relay))
        result = lseek(STDIN_FILENO, (off_t)length, SEEK_CUR);
    return result < 0 && errno != EAGAIN ? -1 : 0;
}

/* The count can be more than was offered, as the command may write to its own pipe. */
static size_t count_unread(const struct input_relay *relay)
{
    int unread = 0;
    return ioctl(relay->pipe, FIONREAD, &unread) < 0 ? SIZE_MAX : (size_t)unread;
}

static void close_pipe(struct input_relay *relay)
{
    size_t unread = relay->offered > 0 ? count_unread(relay) : 0;
    (void)consume(relay, unread < relay->offered ? relay->offered - unread : 0);
    fd_close(&relay->pipe);
    loop_watch(relay->owner->loop, &relay->source_watch, -1, 0);
    loop_close_fd(relay->owner->loop, &relay->reads_watch, &relay->reads);
    fd_close(&relay->null);
    buf_free(&relay->piece);
}

static void close_on_error(struct input_relay *relay)
{
    if (errno != EPIPE) {
        relay->has_failed = true;
        relay->owner->report_error(relay->owner->data, "read the command's input", errno);
    }
    close_pipe(relay);
}

static void refill_pipe(struct input_relay *relay)
{
    (void)!read(relay->reads, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
    size_t unread = count_unread(relay);
    relay->has_unread = unread > 0;
    if (unread > 0 && unread != SIZE_MAX)
        return;
    ssize_t length = unread > 0 || consume(relay, relay->offered) < 0 ? -1 : offer(relay);
    if (length > 0)
        relay->offered = (size_t)length;
    else if (length == 0)
        close_pipe(relay);
    else if (errno != EAGAIN && errno != EINTR)
        close_on_error(relay);
}

static void handle_ready(void *data, uint32_t events)
{
    struct input_relay *relay = data;
    (void)events;
    if (relay->pipe >= 0)
        refill_pipe(relay);
    bool wants_more = relay->pipe >= 0 && relay->offered == 0 && !relay->has_unread;
    loop_watch(relay->owner->loop, &relay->reads_watch, relay->reads, EPOLLIN);
    loop_watch(relay->owner->loop, &relay->source_watch, wants_more ? STDIN_FILENO : -1, EPOLLIN);
}

void input_relay_start(struct input_relay *relay)
{
    sigset_t sigio = only_sigio();
    if (relay->pipe >= 0 && (sigprocmask(SIG_BLOCK, &sigio, NULL) < 0 ||
                             fcntl(relay->pipe, F_SETFL, O_NONBLOCK | O_ASYNC) < 0))
        close_on_error(relay);
    relay->source_watch = relay->reads_watch =
        (struct watch){.handle = handle_ready, .data = relay};
    handle_ready(relay, 0); /* a command may ask at once whether there is any input */
}

/* The offset never moves backwards: a shell that reads its script from the file would run a part of
 * it again. */
void input_relay_close(struct input_relay *relay)
{
    off_t offset = relay->file < 0 ? -1 : lseek(relay->file, 0, SEEK_CUR);
    if (offset > relay->start)
        (void)lseek(STDIN_FILENO, offset, SEEK_SET);
    fd_close(&relay->file);
    close_pipe(relay);
}
