#include "programs/proxy/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>

static const unsigned char protocols[] = "\x08http/1.1\x08http/1.0";

static SSL_CTX *new_context(const SSL_METHOD *role)
{
    SSL_CTX *context = SSL_CTX_new(role);
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
        out_of_memory();
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

/* A client that prefers HTTP/2 offers HTTP/1.1 too, and falls back when told to. */
static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *unused)
{
    (void)tls;
    (void)unused;
    int result = SSL_select_next_proto((unsigned char **)chosen, length, protocols,
                                       sizeof protocols - 1, offered, offered_length);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static X509 *certificate_for(struct tls_server *server, const char *host)
{
    array_each(cached, server->recent) {
        if (*cached && (X509_check_host(*cached, host, 0, 0, NULL) == 1 ||
                        X509_check_ip_asc(*cached, host, 0) == 1))
            return *cached;
    }
    X509 **oldest = &server->recent[server->issued++ % CACHED_CERTIFICATES];
    X509_free(*oldest);
    *oldest = authority_issue(&server->authority, host, server->key);
    return *oldest;
}

static SSL *abandon(SSL *tls)
{
    SSL_free(tls);
    ERR_clear_error();
    return NULL;
}

SSL *tls_accept(struct tls_server *server, const char *host)
{
    if (!server->context) {
        server->context = new_context(TLS_server_method());
        server->key = authority_new_key();
        /* On loopback a ticket arrives just as the client first writes. A client that reads in
         * another thread, as Python's websockets does, then sometimes loses that write. */
        SSL_CTX_set_num_tickets(server->context, 0);
        SSL_CTX_set_alpn_select_cb(server->context, choose_protocol, NULL);
    }
    X509 *certificate = certificate_for(server, host);
    SSL *tls = SSL_new(server->context);
    if (!tls || !certificate || SSL_use_cert_and_key(tls, certificate, server->key, NULL, 1) != 1)
        return abandon(tls);
    SSL_set_accept_state(tls);
    return tls;
}

static void load_trust(struct tls_trust *trust)
{
    trust->context = new_context(TLS_client_method());
    SSL_CTX_set_verify(trust->context, SSL_VERIFY_PEER, NULL);
    X509_STORE *store = SSL_CTX_get_cert_store(trust->context);
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN); /* a ca_file may hold an intermediate */
    BIO *text = BIO_new_mem_buf(trust->pem, -1);
    if (!text)
        out_of_memory();
    /* One that cannot be parsed is not trusted, and costs the others nothing. */
    while (!BIO_eof(text)) {
        X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, NULL);
        if (certificate)
            X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
    }
    BIO_free(text);
    ERR_clear_error();
}

SSL *tls_connect(struct tls_trust *trust, const char *host)
{
    if (!trust->context)
        load_trust(trust);
    SSL *tls = SSL_new(trust->context);
    if (!tls)
        return abandon(tls);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool named = host_is_address(host, NULL)
                     ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host)
                     : SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host);
    if (!named || SSL_set_alpn_protos(tls, protocols, protocols[0] + 1U) != 0)
        return abandon(tls);
    SSL_set_connect_state(tls);
    return tls;
}

static int note_name(SSL *tls, int *alert, void *unused)
{
    (void)unused;
    struct sni_parser *state = SSL_get_app_data(tls);
    const char *name = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
    state->has_name = snprintf(state->name, sizeof state->name, "%s", name ? name : "") < HOST_SIZE;
    *alert = SSL_AD_USER_CANCELLED;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static void start_sni_parser(SSL_CTX **context, struct sni_parser *state)
{
    if (!*context) {
        *context = new_context(TLS_server_method());
        /* The client and its server negotiate these, so every version must parse. */
        SSL_CTX_set_min_proto_version(*context, 0);
        SSL_CTX_set_security_level(*context, 0);
        SSL_CTX_set_tlsext_servername_callback(*context, note_name);
    }
    state->reader = SSL_new(*context);
    BIO *input = BIO_new(BIO_s_mem());
    BIO *output = BIO_new(BIO_s_null());
    if (!state->reader || !input || !output)
        out_of_memory();
    SSL_set_bio(state->reader, input, output);
    SSL_set_app_data(state->reader, state);
}

enum client_hello sni_parser_feed(SSL_CTX **context, struct sni_parser *state, struct span more)
{
    if (!state->reader)
        start_sni_parser(context, state);
    BIO_write(SSL_get_rbio(state->reader), more.bytes, (int)more.length);
    if (SSL_get_error(state->reader, SSL_accept(state->reader)) == SSL_ERROR_WANT_READ)
        return HELLO_PARTIAL;
    state->reader = abandon(state->reader);
    return state->has_name ? HELLO_COMPLETE : HELLO_MALFORMED;
}
