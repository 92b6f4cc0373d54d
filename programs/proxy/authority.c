#include "programs/proxy/authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/random.h>

#include "common/address.h"
#include "common/buf.h"

enum {
    VALID_DAYS = 365
};

struct extension {
    int kind;
    const char *value;
};

EVP_PKEY *authority_new_key(void)
{
    return EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
}

static bool add_extension(X509 *certificate, X509 *issuer, const struct extension *wanted)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, wanted->kind, wanted->value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

/* The random part keeps two runs' authorities apart where one sandbox trusts both. */
static bool identify(X509 *certificate, const char *role)
{
    SCOPED(buf_free) struct buf name = {0};
    uint64_t serial = 0;
    if (getrandom(&serial, sizeof serial, 0) != sizeof serial)
        return false;
    buf_format(&name, "astbox %s %016llx", role, (unsigned long long)serial);
    return ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                      MBSTRING_ASC, (unsigned char *)name.data, -1, -1, 0);
}

/* X509_set_pubkey sets up every encoder and decoder that OpenSSL has, which a launch would wait
 * for. The authority's certificate is only written out, so the key's bytes are enough. */
static bool set_public_point(X509 *certificate, EVP_PKEY *key)
{
    unsigned char *point = NULL;
    size_t length = EVP_PKEY_get1_encoded_public_key(key, &point);
    if (length > 0 && X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                                             OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                             OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)length))
        return true;
    OPENSSL_free(point);
    return false;
}

/* An authority with no certificate yet signs its own. EXTENSIONS end with an empty one. */
static X509 *certify(const struct authority *authority, EVP_PKEY *key,
                     const struct extension *extensions)
{
    X509 *certificate = X509_new();
    X509 *issuer = authority->certificate ? authority->certificate : certificate;
    bool good = certificate && key && X509_set_version(certificate, X509_VERSION_3) &&
                identify(certificate, authority->certificate ? "proxy" : "run") &&
                X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
                X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL) &&
                X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS, 0, NULL) &&
                (authority->certificate ? X509_set_pubkey(certificate, key)
                                        : set_public_point(certificate, key));
    for (; good && extensions->value; extensions++)
        good = add_extension(certificate, issuer, extensions);
    if (good && X509_sign(certificate, authority->key, EVP_sha256()) > 0)
        return certificate;
    X509_free(certificate);
    return NULL;
}

/* A kind of name that no constraint mentions would be unconstrained. */
static void constrain(struct buf *constraints, const strings *hosts)
{
    bool any_name = false;
    bool any_address = false;
    buf_add(constraints, "critical");
    bool every_name = strings_contain(hosts, ANY_HOST);
    list_each(host, *hosts) {
        bool is_address = host_is_address(*host, NULL);
        if (is_address)
            buf_format(constraints, ",permitted;IP:%s/255.255.255.255", *host);
        else if (!every_name)
            buf_format(constraints, ",permitted;DNS:%s", *host + (host_is_wildcard(*host) ? 2 : 0));
        any_address |= is_address;
        any_name |= !is_address;
    }
    if (!any_name)
        buf_add(constraints, ",permitted;DNS:invalid");
    if (!any_address)
        buf_add(constraints, ",excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
}

int authority_create(struct authority *authority, const strings *hosts, char *pem, size_t size,
                     struct error *err)
{
    SCOPED(buf_free) struct buf constraints = {0};
    constrain(&constraints, hosts);
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign"},
        {NID_subject_key_identifier, "hash"},
        {NID_name_constraints, constraints.data},
        {0},
    };
    *authority = (struct authority){.key = authority_new_key()};
    authority->certificate = certify(authority, authority->key, extensions);
    BIO *text = BIO_new(BIO_s_mem());
    bool written = authority->certificate && text &&
                   PEM_write_bio_X509(text, authority->certificate) &&
                   BIO_read(text, pem, (int)size - 1) > 0 && BIO_eof(text);
    BIO_free(text);
    const char *reason = written ? NULL : ERR_reason_error_string(ERR_get_error());
    return written ? 0
                   : fail(err, "cannot make the run's CA: %s",
                          reason ? reason : "OpenSSL gives no reason");
}

X509 *authority_issue(const struct authority *authority, const char *host, EVP_PKEY *key)
{
    SCOPED(buf_free) struct buf name = {0};
    buf_format(&name, "%s:%s", host_is_address(host, NULL) ? "IP" : "DNS", host);
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"},
        {NID_subject_alt_name, name.data},
        {0},
    };
    return authority->certificate ? certify(authority, key, extensions) : NULL;
}
