/* What the supervisor and the proxy say to each other.
 *
 * The input is tried as the proxy's settings, which pack to the same bytes again. Then it is tried
 * as messages to a broker that allows nothing, and so must never dial. Each line is a byte each for
 * the kind, the id and the port, and three texts with tabs between. */
#include <unistd.h>

#include "common/channel.h"
#include "launcher/modules/egress/broker.h"
#include "tests/fuzz/fuzz.h"

static void take_event(void *context, const struct event *event)
{
    (void)context;
    require(event->subject && strlen(event->subject) <= sizeof(struct proxy_message));
}

/* One that fills its room has no end. */
static void take_text(char **rest, char *room, size_t size)
{
    const char *text = *rest ? strsep(rest, "\t") : "";
    memcpy(room, text, strnlen(text, size));
}

static void try_as_settings(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    SCOPED(buf_free) struct buf again = {0};
    struct settings settings;
    if (settings_parse(&pool, (const char *)data, size, &settings) < 0)
        return;
    SCOPED_FD packed = settings_pack(&settings);
    require(lseek(packed, 0, SEEK_SET) == 0 && fd_read_all(packed, size, &again) == 0);
    require(again.length == size && memcmp(again.data, data, size) == 0);
}

static void try_as_reports(const uint8_t *data, size_t size)
{
    SCOPED(pool_free) struct pool pool = {0};
    struct route route = {.name = "route", .upstream = {"not a host", PORT_HTTPS}};
    struct egress_config config = {.routes = {&route, 1}};
    struct broker broker;
    struct error err;
    int ends[2];
    require(channel_open(ends) == 0);
    require(broker_open(&broker, &config, &(struct upstream_proxies){0}, ends[0], &err) == 0);
    broker.sink.take = take_event;

    for (char *rest = input_as_text(&pool, data, size), *line = NULL;
         (line = strsep(&rest, "\n")) && strlen(line) >= 3;) {
        struct proxy_message report = {line[0] - '0', line[1] - '0',
                                       .port = (uint16_t)(line[2] - '0')};
        line += 3;
        take_text(&line, report.host, sizeof report.host);
        take_text(&line, report.text, sizeof report.text);
        take_text(&line, report.subject, sizeof report.subject);
        require(channel_send(ends[1], &report, sizeof report) == 0);
        if (broker_serve(&broker, &err) < 0)
            break;
    }
    require(broker.dialer.channel < 0);
    refusals_summarise(&broker.refusals, &pool, &(strings){0});
    broker_close(&broker);
    close(ends[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_as_settings(data, size);
    try_as_reports(data, size);
    return 0;
}
