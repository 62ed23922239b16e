#include "client/remote/relay/handshake.h"

#include "common/log.h"
#include "proto/net/token_file.h"
#include "proto/packet.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DIAL_MS 10000
/* The response comes only once the pool's worker has started. */
#define HELLO_MS 60000
#define RETRY_US 100000

/* It is kept, for resuming. */
static struct identity {
    struct hgd_url url;
    SSL_CTX *context;
    struct hgd_token token;
} own;

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool read_url(const char *text, struct hgd_url *url)
{
    const char *mistake = hgd_url_parse(text, url);
    if (!mistake && !url->is_tls && !hgd_url_is_loopback(url) &&
        strcmp(setting("HIPGRAPH_ALLOW_PLAINTEXT") ?: "", "1") != 0)
        mistake = "tcp:// would show the token and all data to the network; use tls+tcp://, or set "
                  "HIPGRAPH_ALLOW_PLAINTEXT=1";
    if (mistake)
        hgd_log("cannot use HIPGRAPH_URL=%s: %s", text, mistake);
    return !mistake;
}

static bool read_token(struct identity *identity)
{
    const char *path = setting("HIPGRAPH_TOKEN_FILE");
    if (!path) {
        hgd_log("a daemon on the network needs a tenant's token: set HIPGRAPH_TOKEN_FILE");
        return false;
    }
    const char *mistake = hgd_token_read(path, &identity->token);
    if (mistake)
        hgd_log("cannot use HIPGRAPH_TOKEN_FILE=%s: %s", path, mistake);
    return !mistake;
}

static bool read_certificates(struct identity *identity)
{
    if (!identity->url.is_tls)
        return true;
    const char *certificate = setting("HIPGRAPH_CERT_FILE");
    struct hgd_tls_files files = {
        .certificate.path = certificate,
        .key.path = certificate ? setting("HIPGRAPH_KEY_FILE") ?: certificate : NULL,
        .authority.path = setting("HIPGRAPH_CA_FILE"),
    };
    char cause[HGD_CAUSE_BYTES];
    if (hgd_tls_files_read(&files, cause))
        identity->context = hgd_tls_context_new(false, &files, cause);
    hgd_tls_files_fini(&files);
    if (!identity->context)
        hgd_log("%s", cause);
    return identity->context;
}

Hgd__Response *hgd_handshake_receive_response(struct hgd_connection *connection, uint32_t n_bytes)
{
    uint8_t *bytes = n_bytes < HGD_MAX_PACKET_BYTES ? malloc(n_bytes + 1) : NULL;
    Hgd__Response *response = NULL;
    if (bytes && hgd_connection_receive(connection, bytes, n_bytes))
        response = hgd__response__unpack(NULL, n_bytes, bytes);
    free(bytes);
    if (!response)
        hgd_connection_close(connection, "its response cannot be read");
    return response;
}

static Hgd__Response *exchange(struct hgd_connection *connection, Hgd__Hello hello,
                               uint32_t limit_ms)
{
    hello.token = (ProtobufCBinaryData){ own.token.n_bytes, (uint8_t *)own.token.bytes };
    Hgd__Request request = HGD__REQUEST__INIT;
    request.kind_case = HGD__REQUEST__KIND_HELLO;
    request.hello = &hello;

    struct hgd_frame frame;
    hgd_connection_limit(
        connection, (struct hgd_connection_limits){ .silence_ms = HGD_MIN(limit_ms, DIAL_MS) });
    if (!hgd_connection_handshake(connection))
        return NULL;
    hgd_connection_limit(connection, (struct hgd_connection_limits){ .silence_ms = limit_ms });
    if (!hgd_connection_send_message(connection, HGD_REMOTE_REQUEST, &request.base) ||
        !hgd_connection_receive(connection, &frame, sizeof frame))
        return NULL;
    if (frame.type == HGD_REMOTE_RESPONSE)
        return hgd_handshake_receive_response(connection, frame.n_bytes);
    hgd_connection_close(connection, "it does not answer as hipgraphd does; is the scheme right?");
    return NULL;
}

/* nng's threads inherit the mask of its first caller, and must not take the program's signals. */
static int dial(uint32_t limit_ms, nng_stream **out)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    nng_aio *first = NULL;
    int err = nng_aio_alloc(&first, NULL, NULL);
    nng_aio_free(first);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return err ?: hgd_tcp_dial(&own.url, limit_ms, out);
}

static hipError_t reach(const char *url, const Hgd__Hello *hello, uint64_t timeout_ns,
                        struct hgd_connection **out, Hgd__Response **response)
{
    for (uint64_t deadline_ns = hgd_now_ns() + timeout_ns;; usleep(RETRY_US)) {
        nng_stream *stream;
        int err = dial(DIAL_MS, &stream);
        if (err && hgd_now_ns() < deadline_ns)
            continue;
        if (err) {
            hgd_log("no daemon at %s (%s)", url,
                    err == NNG_EADDRINVAL ? "the host is not known" : nng_strerror(err));
            return hipErrorNoDevice;
        }
        struct hgd_connection *connection = hgd_connection_new(stream, own.context, own.url.host);
        if (!connection)
            return hipErrorOutOfMemory;
        *response = exchange(connection, *hello, HELLO_MS);
        if (*response) {
            *out = connection;
            return hipSuccess;
        }
        /* A proxy accepts connections before its daemon is there. */
        bool was_hung_up = hgd_connection_was_hung_up(connection);
        bool tries_again = was_hung_up && hgd_now_ns() < deadline_ns;
        if (!tries_again)
            hgd_log("cannot use the daemon at %s: %s%s", url, hgd_connection_cause(connection),
                    was_hung_up ? "; is the scheme right?" : "");
        hgd_connection_free(connection);
        if (!tries_again)
            return hipErrorNoDevice;
    }
}

hipError_t hgd_handshake_with_gateway(const char *url, const Hgd__Hello *hello, uint64_t timeout_ns,
                                      struct hgd_connection **connection, Hgd__Response **response)
{
    return read_url(url, &own.url) && read_token(&own) && read_certificates(&own)
               ? reach(url, hello, timeout_ns, connection, response)
               : hipErrorInvalidValue;
}

Hgd__Response *hgd_handshake_resume(const Hgd__Welcome *welcome, uint32_t limit_ms,
                                    struct hgd_connection **out)
{
    Hgd__Hello hello = HGD__HELLO__INIT;
    hello.version = HGD_PROTOCOL_VERSION;
    hello.minor_version = HGD_PROTOCOL_MINOR;
    hello.program = program_invocation_short_name;
    hello.resumed_client = welcome->client;
    hello.resume_key = welcome->resume_key;
    nng_stream *stream;
    *out = dial(limit_ms, &stream) ? NULL : hgd_connection_new(stream, own.context, own.url.host);
    Hgd__Response *response = *out ? exchange(*out, hello, limit_ms) : NULL;
    if (!response)
        hgd_connection_free(*out);
    return response;
}
