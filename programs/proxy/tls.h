/* TLS in the proxy's three roles. Each is set up when it is first needed: most of a launch would
 * otherwise go into parsing certificates that may never be used. */
#pragma once

#include "common/address.h"
#include "programs/proxy/authority.h"
#include "programs/proxy/stream.h"

enum {
    CACHED_CERTIFICATES = 64
};

struct tls_server {
    struct authority authority;
    SSL_CTX *context;
    EVP_PKEY *key;
    X509 *recent[CACHED_CERTIFICATES];
    size_t issued;
};

/* Acts as HOST towards a client, whatever name the client asks for. NULL on failure. */
SSL *tls_accept(struct tls_server *server, const char *host);

struct tls_trust {
    const char *pem;
    SSL_CTX *context;
};

/* The handshake fails unless TRUST vouches that the peer is HOST. */
SSL *tls_connect(struct tls_trust *trust, const char *host);

/* Parses a ClientHello without answering it, to learn which server it asks for. */
struct sni_parser {
    SSL *reader;
    bool has_name;
    char name[HOST_SIZE]; /* empty if it named none */
};

enum client_hello {
    HELLO_PARTIAL,
    HELLO_COMPLETE,
    HELLO_MALFORMED,
};

/* *CONTEXT is shared between calls, and starts as NULL. */
enum client_hello sni_parser_feed(SSL_CTX **context, struct sni_parser *state, struct span more);
