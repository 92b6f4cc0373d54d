#include "programs/proxy/decoy.h"

bool request_shows_decoy(const struct connection *connection)
{
    const char *key = connection->proxy->policy.decoy;
    const struct buf *head = &connection->request.head;
    return key && memmem(head->data, head->length, key, strlen(key));
}
