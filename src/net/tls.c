#include "net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

struct tls {
    SSL_CTX *context; /* each session holds a reference of its own */
};

/* OpenSSL's own socket writer raises SIGPIPE. This one is made once and never changes. */
static BIO_METHOD *writer_method;
static pthread_once_t writer_method_once = PTHREAD_ONCE_INIT;

static int writer_write(BIO *writer, const char *data, int size)
{
    int fd = (int)BIO_get_fd(SSL_get_rbio(BIO_get_data(writer)), NULL);
    int count = (int)send(fd, data, (size_t)size, MSG_NOSIGNAL);
    BIO_clear_retry_flags(writer);
    if (BIO_sock_should_retry(count))
        BIO_set_retry_write(writer);
    return count;
}

static long writer_control(BIO *writer, int command, long number, void *pointer)
{
    (void)writer, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void make_writer_method(void)
{
    writer_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "socket without SIGPIPE");
    if (writer_method) {
        BIO_meth_set_write(writer_method, writer_write);
        BIO_meth_set_ctrl(writer_method, writer_control);
    }
}

static bool fail_on_file(struct error *error, const char *what, const char *path)
{
    unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    if (!reason || ERR_GET_LIB(code) == ERR_LIB_PEM || ERR_GET_LIB(code) == ERR_LIB_OSSL_DECODER)
        reason = "it holds none as unencrypted PEM";
    ERR_clear_error();
    return FAIL(error, "cannot use %s as the TLS %s: %s", path, what, reason);
}

static bool load_files(SSL_CTX *context, const struct tls_files *files, struct error *error)
{
    const char *key = files->key ? files->key : files->certificate;
    /* An empty pass phrase, or OpenSSL would ask the terminal for an encrypted key's. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (files->authority && !SSL_CTX_load_verify_file(context, files->authority))
        return fail_on_file(error, "authority", files->authority);
    if (!files->certificate)
        return !key || FAIL(error, "a TLS key needs its certificate");
    if (!SSL_CTX_use_certificate_chain_file(context, files->certificate))
        return fail_on_file(error, "certificate", files->certificate);
    if (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM))
        return fail_on_file(error, "key", key);
    return SSL_CTX_check_private_key(context) ||
           FAIL(error, "the TLS key %s is not that of the certificate %s", key, files->certificate);
}

static struct tls *create(const SSL_METHOD *method, const struct tls_files *files,
                          struct error *error)
{
    struct tls *tls = calloc(1, sizeof *tls);
    ERR_clear_error();
    error_set(error, "out of memory");
    pthread_once(&writer_method_once, make_writer_method);
    if (!tls || !writer_method || !(tls->context = SSL_CTX_new(method)) ||
        !load_files(tls->context, files, error)) {
        tls_destroy(tls);
        return NULL;
    }
    SSL_CTX_set_min_proto_version(tls->context, TLS1_2_VERSION);
    /* RESP frames carry their own lengths, so a close without notice cannot truncate one unseen. */
    SSL_CTX_set_options(tls->context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(tls->context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
                                       SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    return tls;
}

struct tls *tls_create_client(const struct tls_files *files, struct error *error)
{
    struct tls *tls = create(TLS_client_method(), files, error);
    if (!tls)
        return NULL;
    SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER, NULL);
    if (!files->authority)
        SSL_CTX_set_default_verify_paths(tls->context);
    return tls;
}

static int is_own_certificate(X509_STORE_CTX *chain, void *context)
{
    return X509_cmp(X509_STORE_CTX_get0_cert(chain), SSL_CTX_get0_certificate(context)) == 0;
}

static int verify_twin(X509_STORE_CTX *chain, void *context)
{
    if (is_own_certificate(chain, context))
        return 1;
    X509_STORE_CTX_set_error(chain, X509_V_ERR_CERT_UNTRUSTED);
    return 0;
}

static int verify_client(X509_STORE_CTX *chain, void *context)
{
    return is_own_certificate(chain, context) || X509_verify_cert(chain) > 0;
}

struct tls *tls_create_twin(const struct tls_files *files, struct error *error)
{
    /* The key is read only if the server will ask for it. */
    struct tls *tls =
        create(TLS_client_method(), files->authority ? files : &(struct tls_files){0}, error);
    if (!tls)
        return NULL;
    if (!files->authority &&
        !SSL_CTX_use_certificate_chain_file(tls->context, files->certificate)) {
        fail_on_file(error, "certificate", files->certificate);
        tls_destroy(tls);
        return NULL;
    }
    SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(tls->context, verify_twin, tls->context);
    return tls;
}

struct tls *tls_create_server(const struct tls_files *files, struct error *error)
{
    struct tls *tls = create(TLS_server_method(), files, error);
    if (tls && files->authority) {
        SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
        SSL_CTX_set_cert_verify_callback(tls->context, verify_client, tls->context);
        SSL_CTX_set_session_id_context(tls->context, (const unsigned char *)"sw", 2);
    }
    return tls;
}

void tls_destroy(struct tls *tls)
{
    if (!tls)
        return;
    SSL_CTX_free(tls->context);
    free(tls);
}

static bool attach(const struct tls *tls, struct channel *channel)
{
    SSL *session = SSL_new(tls->context);
    BIO *reader = BIO_new_socket(channel->fd, BIO_NOCLOSE);
    BIO *writer = BIO_new(writer_method);
    if (!session || !reader || !writer) {
        SSL_free(session);
        BIO_free(reader);
        BIO_free(writer);
        return false;
    }
    BIO_set_data(writer, session);
    BIO_set_init(writer, 1);
    SSL_set_bio(session, reader, writer);
    channel->tls = session;
    return true;
}

bool tls_connect(const struct tls *tls, struct channel *channel, const char *name)
{
    if (!attach(tls, channel))
        return false;
    SSL_set_connect_state(channel->tls);
    if (!name || X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(channel->tls), name))
        return true;
    return SSL_set1_host(channel->tls, name) && SSL_set_tlsext_host_name(channel->tls, name);
}

bool tls_accept(const struct tls *tls, struct channel *channel)
{
    if (!attach(tls, channel))
        return false;
    SSL_set_accept_state(channel->tls);
    return true;
}
