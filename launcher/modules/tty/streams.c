#include "launcher/modules/tty/streams.h"

#include <fcntl.h>
#include <linux/major.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/checked.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/stall.h"
#include "launcher/modules/tty/tty.h"

void streams_fill_gaps(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0 && errno == EBADF && open("/dev/null", O_RDWR) != stream)
            _exit(EXIT_REFUSED);
    }
}

/* The device behind a terminal, whatever name it was opened by; 0 for anything else. */
static unsigned terminal_of(int stream, const struct stat *status)
{
    unsigned device = 0;
    if (!S_ISCHR(status->st_mode) || major(status->st_rdev) == MEM_MAJOR)
        return 0;
    if (isatty(stream) && ioctl(stream, TIOCGDEV, &device) == 0)
        return device;
    if (errno != ENOTTY && errno != ENOSYS && errno != EIO) /* the last, if it has hung up */
        (void)checked_note_at(-1, stream, "");
    return 0;
}

/* /dev/null, zero, full, random and urandom, which every sandbox has anyway. */
static bool is_harmless_device(const struct stat *status)
{
    unsigned number = minor(status->st_rdev);
    return S_ISCHR(status->st_mode) && major(status->st_rdev) == MEM_MAJOR &&
           (number == 3 || number == 5 || (number >= 7 && number <= 9));
}

/* One pipe for both outputs keeps their order. Returns -1 with errno. */
static int start_relay(struct streams *streams, int stream, const struct stat status[3])
{
    int *inside = &streams->inside[stream];
    if (stream == STDIN_FILENO)
        *inside = input_relay_open(&streams->input, &status[stream]);
    else if (stream == STDERR_FILENO && streams->outputs[0].from >= 0 &&
             status[1].st_dev == status[2].st_dev && status[1].st_ino == status[2].st_ino)
        *inside = streams->inside[STDOUT_FILENO];
    else
        *inside =
            output_relay_open(&streams->outputs[stream - STDOUT_FILENO], status[stream].st_mode);
    return *inside < 0 ? -1 : 0;
}

static const char *const stream_names[] = {"input", "output", "error"};

static int open_terminal(struct streams *streams, int stream, struct error *err)
{
    int *channel = &streams->terminal_channel;
    return streams->is_detachable
               ? terminal_server_open(&streams->owner, &streams->server, channel, err)
               : terminal_open(&streams->owner, stream, &streams->terminal, channel, err);
}

static struct filter_client *terminal_filter_of(const struct streams *streams)
{
    return streams->server ? terminal_server_filter_client(streams->server)
                           : terminal_filter_client(streams->terminal);
}

/* A command has one terminal. What it writes to a second goes through a pipe. */
static int replace_streams(struct streams *streams, const struct stat status[3], struct error *err)
{
    unsigned first = 0;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        unsigned device = terminal_of(stream, &status[stream]);
        if (device && !first) {
            if (open_terminal(streams, stream, err) < 0)
                return -1;
            first = device;
        }
        if (device && device == first)
            streams->inside[stream] = STREAM_TERMINAL;
        else if (!is_harmless_device(&status[stream]) && start_relay(streams, stream, status) < 0)
            return fail_errno(err, "cannot pass on standard %s", stream_names[stream]);
        if (device && device != first)
            streams->outputs[stream - STDOUT_FILENO].is_terminal = true;
    }
    return checked_result(err);
}

int streams_prepare(struct streams *streams, bool replaces, struct error *err)
{
    streams->input.owner = streams->outputs[0].owner = streams->outputs[1].owner = &streams->owner;
    struct stat status[3];
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fstat(stream, &status[stream]) < 0)
            return fail_errno(err, "cannot inspect standard %s", stream_names[stream]);
        if (S_ISDIR(status[stream].st_mode))
            return fail_input(err,
                              "standard %s is a folder, which would be a way out of the sandbox",
                              stream_names[stream]);
    }
    return replaces ? replace_streams(streams, status, err) : 0;
}

int streams_start_filters(struct streams *streams, struct error *err)
{
    array_each(output, streams->outputs) {
        if (output->is_terminal && output->from >= 0 &&
            filter_client_start(&output->filter, &streams->owner, err) < 0)
            return -1;
    }
    struct filter_client *filter = terminal_filter_of(streams);
    return filter ? filter_client_start(filter, &streams->owner, err) : 0;
}

int streams_confirm_filters(struct streams *streams, struct error *err)
{
    array_each(output, streams->outputs) {
        if (filter_client_confirm(&output->filter, err) < 0)
            return -1;
    }
    struct filter_client *filter = terminal_filter_of(streams);
    return filter ? filter_client_confirm(filter, err) : 0;
}

void streams_hand_over(struct streams *streams)
{
    fd_close(&streams->terminal_channel);
    if (streams->inside[STDERR_FILENO] == streams->inside[STDOUT_FILENO] &&
        streams->inside[STDERR_FILENO] != STREAM_TERMINAL)
        streams->inside[STDERR_FILENO] = -1;
    array_each(fd, streams->inside) {
        if (*fd > STDERR_FILENO)
            fd_close(fd);
    }
}

void streams_start(struct streams *streams, uint64_t timeout_ms, uint64_t max_file_bytes)
{
    stall_set_timeout(timeout_ms);
    array_each(output, streams->outputs) {
        output->max_file_bytes = max_file_bytes;
        output_relay_start(output);
    }
    input_relay_start(&streams->input);
}

/* Flushes both outputs together, as one reader may be waiting for the other stream. */
static void flush_outputs(struct streams *streams)
{
    for (int64_t since_ms = clock_ms(CLOCK_MONOTONIC);;) {
        struct pollfd stalled[COUNT(streams->outputs)];
        size_t count = 0;
        array_each(output, streams->outputs) {
            if (!output_relay_flush(output))
                stalled[count++] = (struct pollfd){output->to, POLLOUT, 0};
        }
        if (count == 0)
            return;
        if (!stall_await(stalled, count, since_ms))
            break;
    }
    streams->has_given_up = true;
    array_each(output, streams->outputs) {
        if (output->is_backed_up)
            output_relay_close(output);
    }
}

void streams_flush(struct streams *streams)
{
    streams_hand_over(streams);
    input_relay_close(&streams->input);
    array_each(output, streams->outputs) {
        output_relay_end(output);
        (void)output_relay_flush(output);
    }
    streams->has_given_up |= !terminal_flush(streams->terminal);
    terminal_close(&streams->terminal);
    flush_outputs(streams);
}

void streams_finish(struct streams *streams)
{
    streams_flush(streams);
    array_each(output, streams->outputs)
        output_relay_close(output);
}

const char *streams_describe_loss(const struct streams *streams)
{
    if (streams->has_given_up)
        return "some of the command's output is lost, as its reader had stalled";
    if (streams->owner.has_filter_failed)
        return "some of the command's output is lost, as its filter failed";
    if (streams->outputs[0].has_lost || streams->outputs[1].has_lost)
        return "some of the command's output is lost";
    return streams->input.has_failed ? "some of the command's input is lost" : NULL;
}

/* After an error the relay closes its pipe, so a SIGPIPE is astbox's doing. */
int streams_judge_loss(const struct streams *streams, int status)
{
    if (streams->has_given_up && stall_is_past_timeout())
        return EXIT_OUT_OF_TIME;
    bool hides_loss = status == 0 || status == EXIT_SIGNAL_BASE + SIGPIPE;
    return hides_loss && streams_describe_loss(streams) ? EXIT_KILLED : 0;
}
