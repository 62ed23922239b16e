/* nng's own TLS is many times slower than its TCP, for the reasons in docs/remote.md. So OpenSSL
 * works here on buffers, in the caller's thread, and nng moves those. */
#include "proto/net/connection.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Large enough to outweigh a system call, and small enough to stay in the cache. */
#define BATCH_BYTES (128 * HGD_KIB)
#define RECORD_BYTES SSL3_RT_MAX_PLAIN_LENGTH
/* Far less than AES-GCM may safely encrypt with one key. */
#define RECORDS_PER_KEY (1U << 22)
#define LINGER_NS HGD_NS_PER_S

static const char hung_up[] = "it has closed the connection";

struct buffer {
    uint8_t *bytes;
    size_t n_bytes, capacity;
};

struct hgd_connection {
    nng_stream *stream;
    struct hgd_connection_limits limits;

    pthread_mutex_t close_lock;
    bool is_closed;
    char cause[HGD_CAUSE_BYTES];

    /* Never held while the network is waited for. */
    pthread_mutex_t tls_lock;
    SSL *tls;
    struct buffer sealed;

    pthread_mutex_t send_lock;
    nng_aio *sending;
    struct buffer leaving;
    size_t n_records;

    /* The receiving thread's. */
    nng_aio *receiving;
    size_t n_counted, n_taken, n_arrived;
    uint8_t arrived[BATCH_BYTES];
};

static void format_plain(struct hgd_url url, char out[static HGD_MAX_URL_BYTES])
{
    url.is_tls = false;
    hgd_url_format(&url, out);
}

int hgd_tcp_listen(struct hgd_url *url, nng_stream_listener **out)
{
    char text[HGD_MAX_URL_BYTES];
    format_plain(*url, text);
    int err = nng_stream_listener_alloc(out, text);
    if (err)
        return err;
    int port = 0;
    err = nng_stream_listener_listen(*out)
              ?: nng_stream_listener_get_int(*out, NNG_OPT_TCP_BOUND_PORT, &port);
    if (err)
        nng_stream_listener_free(*out);
    else
        url->port = (uint16_t)port;
    return err;
}

int hgd_tcp_dial(const struct hgd_url *url, uint32_t timeout_ms, nng_stream **out)
{
    char text[HGD_MAX_URL_BYTES];
    format_plain(*url, text);
    nng_stream_dialer *dialer = NULL;
    nng_aio *dialing = NULL;
    int err = nng_stream_dialer_alloc(&dialer, text) ?: nng_aio_alloc(&dialing, NULL, NULL);
    if (!err) {
        nng_aio_set_timeout(dialing, (nng_duration)timeout_ms);
        nng_stream_dialer_dial(dialer, dialing);
        nng_aio_wait(dialing);
        err = nng_aio_result(dialing);
        *out = nng_aio_get_output(dialing, 0);
    }
    nng_aio_free(dialing);
    nng_stream_dialer_free(dialer);
    return err;
}

static void note_cause(struct hgd_connection *connection, const char *cause)
{
    pthread_mutex_lock(&connection->close_lock);
    if (!*connection->cause)
        snprintf(connection->cause, sizeof connection->cause, "%s", cause);
    pthread_mutex_unlock(&connection->close_lock);
}

bool hgd_connection_close(struct hgd_connection *connection, const char *format, ...)
{
    char cause[HGD_CAUSE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    note_cause(connection, cause);
    pthread_mutex_lock(&connection->close_lock);
    connection->is_closed = true;
    nng_stream_close(connection->stream);
    pthread_mutex_unlock(&connection->close_lock);
    return false;
}

bool hgd_connection_hang_up(struct hgd_connection *connection)
{
    return hgd_connection_close(connection, "%s", hung_up);
}

const char *hgd_connection_cause(struct hgd_connection *connection)
{
    note_cause(connection, hung_up);
    return connection->cause;
}

bool hgd_connection_was_hung_up(struct hgd_connection *connection)
{
    return strcmp(hgd_connection_cause(connection), hung_up) == 0;
}

static bool fail(struct hgd_connection *connection, int err)
{
    bool is_hang_up = err == NNG_ECONNSHUT || err == NNG_ECONNRESET || err == NNG_ECLOSED;
    return hgd_connection_close(connection, "%s", is_hang_up ? hung_up : nng_strerror(err));
}

/* Closing a stream ends what is under way, but nng 1.5 would never end what is started after. */
static int perform(struct hgd_connection *connection, void (*start)(nng_stream *, nng_aio *),
                   nng_aio *aio, nng_iov bytes, uint64_t timeout_ms)
{
    nng_aio_set_iov(aio, 1, &bytes);
    nng_aio_set_timeout(aio, timeout_ms ? (nng_duration)timeout_ms : NNG_DURATION_INFINITE);
    pthread_mutex_lock(&connection->close_lock);
    bool is_closed = connection->is_closed;
    if (!is_closed)
        start(connection->stream, aio);
    pthread_mutex_unlock(&connection->close_lock);
    if (is_closed)
        return NNG_ECLOSED;
    nng_aio_wait(aio);
    return nng_aio_result(aio);
}

static bool send_raw(struct hgd_connection *connection, const uint8_t *bytes, size_t n_bytes)
{
    nng_aio *sending = connection->sending;
    for (size_t n_sent = 0; n_sent < n_bytes; n_sent += nng_aio_count(sending)) {
        int err = perform(connection, nng_stream_send, sending,
                          (nng_iov){ (void *)(bytes + n_sent), n_bytes - n_sent },
                          connection->limits.blockage_ms);
        if (err == NNG_ETIMEDOUT)
            return hgd_connection_close(connection, "it has read nothing for %g s",
                                        connection->limits.blockage_ms / 1e3);
        if (err)
            return fail(connection, err);
    }
    return true;
}

/* Returns how many bytes came, which is 0 after a failure. */
static size_t receive_raw(struct hgd_connection *connection, void *bytes, size_t n_bytes)
{
    const struct hgd_connection_limits *limits = &connection->limits;
    if (limits->n_budget_bytes)
        n_bytes = HGD_MIN(n_bytes, limits->n_budget_bytes - connection->n_counted);
    if (n_bytes == 0)
        return hgd_connection_close(connection, "its greeting is longer than %u bytes",
                                    limits->n_budget_bytes);
    uint64_t timeout_ms = limits->silence_ms;
    if (limits->deadline_ns) {
        uint64_t now_ns = hgd_now_ns();
        timeout_ms =
            now_ns < limits->deadline_ns ? (limits->deadline_ns - now_ns) / HGD_NS_PER_MS + 1 : 0;
    }

    nng_aio *receiving = connection->receiving;
    int err = NNG_ETIMEDOUT;
    if (timeout_ms > 0 || !limits->deadline_ns)
        err = perform(connection, nng_stream_recv, receiving, (nng_iov){ bytes, n_bytes },
                      timeout_ms);
    if (err == NNG_ETIMEDOUT && limits->deadline_ns)
        return hgd_connection_close(connection, "it has not finished its greeting in time");
    if (err == NNG_ETIMEDOUT)
        return hgd_connection_close(connection, "it has been silent for %g s",
                                    limits->silence_ms / 1e3);
    if (err)
        return fail(connection, err);
    connection->n_counted += nng_aio_count(receiving);
    return nng_aio_count(receiving);
}

static bool refill(struct hgd_connection *connection)
{
    connection->n_taken = 0;
    connection->n_arrived = receive_raw(connection, connection->arrived, BATCH_BYTES);
    return connection->n_arrived > 0;
}

static size_t take(struct hgd_connection *connection, void *bytes, size_t n_bytes)
{
    size_t n = HGD_MIN(n_bytes, connection->n_arrived - connection->n_taken);
    memcpy(bytes, connection->arrived + connection->n_taken, n);
    connection->n_taken += n;
    return n;
}

static int on_tls_read(BIO *bio, char *bytes, size_t n_bytes, size_t *n_read)
{
    BIO_clear_retry_flags(bio);
    *n_read = take(BIO_get_data(bio), bytes, n_bytes);
    if (*n_read == 0)
        BIO_set_retry_read(bio);
    return *n_read > 0;
}

static int on_tls_write(BIO *bio, const char *bytes, size_t n_bytes, size_t *n_written)
{
    struct buffer *sealed = &((struct hgd_connection *)BIO_get_data(bio))->sealed;
    if (!HGD_RESERVE(sealed->bytes, sealed->capacity, sealed->n_bytes + n_bytes))
        return false;
    memcpy(sealed->bytes + sealed->n_bytes, bytes, n_bytes);
    sealed->n_bytes += *n_written = n_bytes;
    return true;
}

static long on_tls_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *buffers;

static void define_buffers(void)
{
    buffers = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "hipgraph");
    if (!buffers)
        return;
    BIO_meth_set_read_ex(buffers, on_tls_read);
    BIO_meth_set_write_ex(buffers, on_tls_write);
    BIO_meth_set_ctrl(buffers, on_tls_control);
}

static bool add_tls(struct hgd_connection *connection, SSL_CTX *context, const char *server)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, define_buffers);
    connection->tls = hgd_tls_new(context, server);
    BIO *bio = connection->tls && buffers ? BIO_new(buffers) : NULL;
    if (!bio)
        return false;
    BIO_set_data(bio, connection);
    BIO_set_init(bio, true);
    SSL_set_bio(connection->tls, bio, bio);
    return true;
}

struct hgd_connection *hgd_connection_new(nng_stream *stream, SSL_CTX *context, const char *server)
{
    struct hgd_connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        nng_stream_free(stream);
        return NULL;
    }
    connection->stream = stream;
    pthread_mutex_init(&connection->close_lock, NULL);
    pthread_mutex_init(&connection->tls_lock, NULL);
    pthread_mutex_init(&connection->send_lock, NULL);
    (void)nng_stream_set_bool(stream, NNG_OPT_TCP_NODELAY, true);
    if (nng_aio_alloc(&connection->sending, NULL, NULL) ||
        nng_aio_alloc(&connection->receiving, NULL, NULL) ||
        (context && !add_tls(connection, context, server))) {
        hgd_connection_free(connection);
        return NULL;
    }
    return connection;
}

void hgd_connection_free(struct hgd_connection *connection)
{
    if (!connection)
        return;
    nng_stream_close(connection->stream);
    nng_aio_free(connection->sending);
    nng_aio_free(connection->receiving);
    nng_stream_free(connection->stream);
    SSL_free(connection->tls);
    free(connection->sealed.bytes);
    free(connection->leaving.bytes);
    free(connection);
}

void hgd_connection_limit(struct hgd_connection *connection, struct hgd_connection_limits limits)
{
    connection->limits = limits;
    connection->n_counted = 0;
}

void hgd_connection_limit_blockage(struct hgd_connection *connection, uint32_t blockage_ms)
{
    connection->limits.blockage_ms = blockage_ms;
}

/* Sends what TLS has sealed. */
static bool flush(struct hgd_connection *connection)
{
    pthread_mutex_lock(&connection->tls_lock);
    struct buffer leaving = connection->sealed;
    connection->sealed = connection->leaving;
    connection->sealed.n_bytes = 0;
    connection->leaving = leaving;
    pthread_mutex_unlock(&connection->tls_lock);
    return send_raw(connection, leaving.bytes, leaving.n_bytes);
}

/* After a call of OpenSSL's that has not succeeded: false, unless it only needs more to read. */
static bool is_hungry(struct hgd_connection *connection, int result)
{
    if (SSL_get_error(connection->tls, result) == SSL_ERROR_WANT_READ)
        return true;
    char cause[HGD_CAUSE_BYTES];
    hgd_tls_explain(connection->tls, cause);
    note_cause(connection, cause);
    return false;
}

void hgd_connection_linger(struct hgd_connection *connection)
{
    connection->limits.deadline_ns = hgd_now_ns() + LINGER_NS;
    while (refill(connection))
        continue;
}

bool hgd_connection_handshake(struct hgd_connection *connection)
{
    while (connection->tls) {
        ERR_clear_error();
        int result = SSL_do_handshake(connection->tls);
        bool has_failed = result != 1 && !is_hungry(connection, result);
        if (!flush(connection))
            return false;
        if (result == 1)
            break;
        /* The peer is to learn the cause from the alert, which a reset could overtake. */
        if (has_failed && SSL_is_server(connection->tls))
            hgd_connection_linger(connection);
        if (has_failed || !refill(connection))
            return fail(connection, NNG_ECRYPTO);
    }
    return true;
}

static bool send_sealed(struct hgd_connection *connection, const uint8_t *bytes, size_t n_bytes)
{
    for (size_t n, n_sent = 0; n_sent < n_bytes; n_sent += n) {
        n = HGD_MIN(n_bytes - n_sent, BATCH_BYTES);
        pthread_mutex_lock(&connection->tls_lock);
        connection->n_records += n / RECORD_BYTES + 1;
        if (connection->n_records > RECORDS_PER_KEY &&
            SSL_key_update(connection->tls, SSL_KEY_UPDATE_NOT_REQUESTED))
            connection->n_records = 0;
        bool is_sealed = SSL_write(connection->tls, bytes + n_sent, (int)n) > 0;
        pthread_mutex_unlock(&connection->tls_lock);
        if (!is_sealed)
            return fail(connection, NNG_ECRYPTO);
        if (!flush(connection))
            return false;
    }
    return true;
}

bool hgd_connection_send(struct hgd_connection *connection, enum hgd_remote_type type,
                         const void *head, size_t n_head_bytes, const void *rest,
                         size_t n_rest_bytes)
{
    /* A small frame leaves as one packet, and a large one is not copied. */
    uint8_t first[RECORD_BYTES];
    struct hgd_frame frame = { type, (uint32_t)(n_head_bytes + n_rest_bytes) };
    size_t n_along = HGD_MIN(n_rest_bytes, sizeof first - sizeof frame - n_head_bytes);
    uint8_t *end = mempcpy(first, &frame, sizeof frame);
    if (n_head_bytes > 0)
        end = mempcpy(end, head, n_head_bytes);
    if (n_along > 0)
        end = mempcpy(end, rest, n_along);

    __auto_type send_bytes = connection->tls ? send_sealed : send_raw;
    pthread_mutex_lock(&connection->send_lock);
    bool is_sent =
        send_bytes(connection, first, (size_t)(end - first)) &&
        (n_along == n_rest_bytes ||
         send_bytes(connection, (const uint8_t *)rest + n_along, n_rest_bytes - n_along));
    pthread_mutex_unlock(&connection->send_lock);
    return is_sent;
}

bool hgd_connection_send_message(struct hgd_connection *connection, enum hgd_remote_type type,
                                 const ProtobufCMessage *message)
{
    uint8_t *bytes = malloc(protobuf_c_message_get_packed_size(message) + 1);
    if (!bytes)
        return fail(connection, NNG_ENOMEM);
    size_t n_bytes = protobuf_c_message_pack(message, bytes);
    bool is_sent = hgd_connection_send(connection, type, NULL, 0, bytes, n_bytes);
    free(bytes);
    return is_sent;
}

/* These two return as receive_raw does. */

static size_t receive_plain(struct hgd_connection *connection, void *bytes, size_t n_bytes)
{
    if (connection->n_taken < connection->n_arrived)
        return take(connection, bytes, n_bytes);
    if (n_bytes >= RECORD_BYTES)
        return receive_raw(connection, bytes, n_bytes);
    return refill(connection) ? take(connection, bytes, n_bytes) : 0;
}

static size_t receive_sealed(struct hgd_connection *connection, void *bytes, size_t n_bytes)
{
    for (;;) {
        pthread_mutex_lock(&connection->tls_lock);
        ERR_clear_error();
        int n = SSL_read(connection->tls, bytes, (int)HGD_MIN(n_bytes, RECORD_BYTES));
        bool has_failed = n <= 0 && !is_hungry(connection, n);
        pthread_mutex_unlock(&connection->tls_lock);
        if (n > 0)
            return (size_t)n;
        if (has_failed || !refill(connection))
            return fail(connection, NNG_ECRYPTO);
    }
}

bool hgd_connection_receive(struct hgd_connection *connection, void *bytes, size_t n_bytes)
{
    __auto_type receive_some = connection->tls ? receive_sealed : receive_plain;
    for (size_t n, n_received = 0; n_received < n_bytes; n_received += n) {
        n = receive_some(connection, (uint8_t *)bytes + n_received, n_bytes - n_received);
        if (n == 0)
            return false;
    }
    return true;
}
