#include "programs/writes/supervisor.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "common/channel.h"

void supervisor_tell(const struct supervisor *supervisor, enum writes_message_kind kind,
                     uint64_t number, const char *path, const char *text)
{
    struct writes_message message = {kind, .number = number};
    (void)snprintf(message.path, sizeof message.path, "%s", path ? path : "/");
    (void)snprintf(message.text, sizeof message.text, "%s", text ? text : "");
    (void)channel_send(supervisor->channel, &message, sizeof message);
}

int supervisor_ask(struct supervisor *supervisor, enum writes_message_kind kind, uint64_t number,
                   const char *path)
{
    supervisor_tell(supervisor, kind, number, path, NULL);
    for (int reply = 0; channel_receive(supervisor->channel, &reply, sizeof reply) == 0;) {
        errno = reply;
        if (reply != WRITES_START)
            return reply ? -1 : 0;
        supervisor->has_started = true;
    }
    return -1;
}

void supervisor_check_start(struct supervisor *supervisor)
{
    int word = 0;
    if (!supervisor->has_started)
        supervisor->has_started = recv(supervisor->channel, &word, sizeof word, MSG_DONTWAIT) > 0;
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
