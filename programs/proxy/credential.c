#include "programs/proxy/credential.h"

#include <unistd.h>

#include "common/encoding.h"
#include "programs/proxy/protocol.h"

static int read_secret(struct pool *pool, int fd, const char **secret, struct error *err)
{
    char *text = pool_alloc(pool, MAX_SECRET_BYTES + 2);
    ssize_t length = pread(fd, text, MAX_SECRET_BYTES + 1, 0);
    if (length < 0)
        return fail_errno(err, "cannot read the secret");
    if (length > MAX_SECRET_BYTES)
        return fail(err, "the secret is over %d bytes", MAX_SECRET_BYTES);
    while (length > 0 && strchr(" \t\r\n", text[length - 1]))
        text[--length] = '\0';
    for (ssize_t i = 0; i < length; i++) {
        if (text[i] < ' ' || text[i] > '~')
            return fail(err, "the secret must be one line of printable ASCII");
    }
    *secret = text + strspn(text, " ");
    if (strlen(*secret) < MIN_SECRET_BYTES)
        return fail(err, "the secret is under %d bytes, too short to scrub from responses",
                    MIN_SECRET_BYTES);
    return 0;
}

int credential_load(struct pool *pool, const struct route *route, int fd,
                    struct credential *credential, struct error *err)
{
    const char *secret = NULL;
    if (read_secret(pool, fd, &secret, err) < 0)
        return fail_within(err, "credential '%s'", route->name);
    *credential = (struct credential){.route = route};
    list_add(pool, credential->secrets, secret);
    if (route->basic_user) {
        secret = encode_base64(pool, pool_format(pool, "%s:%s", route->basic_user, secret));
        list_add(pool, credential->secrets, pool_copy_n(pool, secret, strcspn(secret, "=")));
    }
    const char *gap = strstr(route->header_value, "{}");
    credential->header_value = pool_format(pool, "%.*s%s%s", (int)(gap - route->header_value),
                                           route->header_value, secret, gap + 2);
    return 0;
}

void credential_watch_for(struct pool *pool, struct credential *credential,
                          const struct credential *other)
{
    if (!streq(credential->route->upstream.host, other->route->upstream.host))
        return;
    list_each(secret, other->secrets)
        needles_add(pool, &credential->needles, *secret);
}
