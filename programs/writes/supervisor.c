#include "programs/writes/supervisor.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "common/channel.h"

void supervisor_send(const struct supervisor *supervisor, enum writes_message_kind kind,
                     uint64_t number, const char *path, const char *text, int fd)
{
    struct writes_message message = {kind, .number = number};
    (void)snprintf(message.path, sizeof message.path, "%s", path ? path : "/");
    (void)snprintf(message.text, sizeof message.text, "%s", text ? text : "");
    (void)channel_send_fds(supervisor->channel, &message, sizeof message, &fd, fd >= 0);
}

void supervisor_tell(const struct supervisor *supervisor, enum writes_message_kind kind,
                     uint64_t number, const char *path, const char *text)
{
    supervisor_send(supervisor, kind, number, path, text, -1);
}

static void take_word(struct supervisor *supervisor, int word)
{
    supervisor->has_started |= word == WRITES_START;
    supervisor->has_ended |= word == WRITES_END;
    if (word <= WRITES_APPROVED)
        list_add(supervisor->pool, supervisor->approved, (size_t)(WRITES_APPROVED - word));
}

int supervisor_ask(struct supervisor *supervisor, enum writes_message_kind kind, uint64_t number,
                   const char *path)
{
    supervisor_tell(supervisor, kind, number, path, NULL);
    for (int reply = 0; channel_receive(supervisor->channel, &reply, sizeof reply) == 0;) {
        errno = reply;
        if (reply >= 0)
            return reply ? -1 : 0;
        take_word(supervisor, reply);
    }
    return -1;
}

bool supervisor_listen(struct supervisor *supervisor, bool waits)
{
    for (int word = 0; !supervisor->has_ended; waits = false) {
        ssize_t got = recv(supervisor->channel, &word, sizeof word, waits ? 0 : MSG_DONTWAIT);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return true;
        take_word(supervisor, got == sizeof word ? word : WRITES_END);
    }
    return false;
}

void supervisor_check_start(struct supervisor *supervisor)
{
    if (!supervisor->has_started)
        (void)supervisor_listen(supervisor, false);
}

void write_broker_report_failure(int channel, const char *what)
{
    supervisor_tell(&(struct supervisor){.channel = channel}, WRITES_FAILED, (uint64_t)errno, NULL,
                    what);
}

void write_broker_report_idle(int channel)
{
    supervisor_tell(&(struct supervisor){.channel = channel}, WRITES_DONE, 0, NULL, NULL);
}
