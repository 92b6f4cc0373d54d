#include "launcher/modules/tty/filter_client.h"

#include <sys/socket.h>

#include "common/channel.h"

enum {
    REPLY_TIMEOUT_MS = 5000
};

int filter_client_start(struct filter_client *filter, struct stream_owner *owner, struct error *err)
{
    struct filter_settings settings = {owner->may_set_clipboard, filter->is_for_replay};
    struct helper_request request = {
        .name = "astbox-terminal",
        .confinement = CONFINE_DESCRIPTORS,
        .main = terminal_filter_main,
        .data = &settings,
    };
    if (helper_start(&request, &filter->helper, err) < 0)
        return -1;
    filter->owner = owner;
    return 0;
}

int filter_client_confirm(struct filter_client *filter, struct error *err)
{
    if (!filter->owner || channel_receive(filter->helper.channel, &(char){0}, 1) == 0)
        return 0;
    filter->has_failed = true;
    if (errno != EPIPE)
        return fail_errno(err, "cannot start %s", filter->helper.name);
    return helper_explain(&filter->helper, helper_wait(&filter->helper), err);
}

static void give_up(struct filter_client *filter, const char *what)
{
    struct error err;
    error_set(&err, ERROR_FAILED, 0, "the filter of terminal output %s", what);
    loop_fail(filter->owner->loop, &err);
    filter->has_failed = filter->owner->has_filter_failed = true;
    filter->is_busy = false;
}

void filter_client_send(struct filter_client *filter, const char *bytes, size_t length)
{
    if (filter_client_fd(filter) < 0 || length == 0)
        return;
    filter->is_busy = true;
    filter->answer_bytes = 0;
    if (send(filter->helper.channel, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        give_up(filter, "cannot be reached");
}

/* The sizes bound the number of replies, and so the time that a flush can take. */
static bool is_valid(const struct filter_client *filter, const struct filter_reply *reply,
                     size_t length)
{
    return filter->is_busy && length <= FILTER_REPLY_BYTES &&
           (reply->is_last || length == FILTER_REPLY_BYTES) &&
           filter->answer_bytes + length <= FILTER_MAX_ANSWER_BYTES &&
           reply->screen.keyboards <= SCREEN_MAX_KEYBOARDS;
}

bool filter_client_receive(struct filter_client *filter, struct buf *out)
{
    if (filter_client_fd(filter) < 0)
        return false;
    struct filter_reply reply;
    struct iovec parts[] = {{&reply, sizeof reply},
                            {buf_reserve(out, FILTER_REPLY_BYTES), FILTER_REPLY_BYTES}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    ssize_t received = recvmsg(filter->helper.channel, &message, MSG_DONTWAIT | MSG_TRUNC);
    if (received < 0 && errno == EAGAIN)
        return false;
    size_t length = (size_t)received - sizeof reply;
    if (received < (ssize_t)sizeof reply || !is_valid(filter, &reply, length)) {
        give_up(filter, received <= 0 ? "has ended" : "sent a malformed reply");
        return false;
    }
    buf_resize(out, out->length + length);
    filter->answer_bytes += length;
    filter->is_busy = !reply.is_last;
    filter->screen = reply.screen;
    filter->owner->has_refused_clipboard |= reply.has_refused_clipboard != 0;
    return true;
}

void filter_client_wait(struct filter_client *filter)
{
    if (filter->is_busy && !fd_wait(filter->helper.channel, POLLIN, REPLY_TIMEOUT_MS))
        give_up(filter, "does not answer");
}

void filter_client_stop(struct filter_client *filter)
{
    (void)helper_kill(&filter->helper);
    filter->owner = NULL;
    filter->is_busy = false;
}
