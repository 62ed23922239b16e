#include "daemon/gateway/gateway.h"

#include "common/log.h"
#include "daemon/gateway/remote_client.h"
#include "daemon/sandbox/sandbox.h"
#include "proto/gateway.pb-c.h"
#include "proto/packet.h"

#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_STRANGERS 1024
/* How long to leave clients waiting when there are no descriptors for them. */
#define RETRY_US 200000

struct listener {
    struct hgd_url url;
    nng_stream_listener *socket;
    nng_aio *accepting;
};

static int supervisor;
static struct listener *listeners;
static size_t max_strangers;

static pthread_mutex_t settings_lock = PTHREAD_MUTEX_INITIALIZER;
static SSL_CTX *context;
static uint32_t timeout_ms;

static struct hgd_pem pem_of(const Hgd__PemFile *file)
{
    return file ? (struct hgd_pem){ file->path, file->text } : (struct hgd_pem){ 0 };
}

static bool apply(const Hgd__GatewaySettings *settings)
{
    char cause[HGD_CAUSE_BYTES];
    struct hgd_tls_files files = { pem_of(settings->certificate), pem_of(settings->key),
                                   pem_of(settings->client_authority) };
    SSL_CTX *fresh = hgd_tls_context_new(true, &files, cause);
    if (!fresh) {
        hgd_log("%s", cause);
        return false;
    }
    pthread_mutex_lock(&settings_lock);
    SSL_CTX_free(context);
    context = fresh;
    timeout_ms = settings->timeout_ms;
    pthread_mutex_unlock(&settings_lock);
    return true;
}

static void *accept_clients(void *arg)
{
    const struct listener *listener = arg;
    for (;;) {
        nng_stream_listener_accept(listener->socket, listener->accepting);
        nng_aio_wait(listener->accepting);
        int err = nng_aio_result(listener->accepting);
        if (!err) {
            pthread_mutex_lock(&settings_lock);
            hgd_remote_client_start(
                nng_aio_get_output(listener->accepting, 0), listener->url.is_tls ? context : NULL,
                (struct hgd_remote_client_options){ supervisor, timeout_ms, max_strangers });
            pthread_mutex_unlock(&settings_lock);
        } else {
            usleep(RETRY_US);
        }
    }
    return NULL;
}

static bool bind_one(struct listener *listener, const char *url)
{
    const char *mistake = hgd_url_parse(url, &listener->url);
    if (!mistake) {
        int err = hgd_tcp_listen(&listener->url, &listener->socket)
                      ?: nng_aio_alloc(&listener->accepting, NULL, NULL);
        mistake = err ? nng_strerror(err) : NULL;
    }
    if (mistake)
        hgd_log("cannot listen on %s: %s", url, mistake);
    return !mistake;
}

static bool start_listening(const Hgd__GatewaySettings *settings)
{
    Hgd__GatewayNews news = HGD__GATEWAY_NEWS__INIT;
    news.ports = calloc(settings->n_urls, sizeof *news.ports);
    listeners = calloc(settings->n_urls, sizeof *listeners);
    bool is_bound = news.ports && listeners;
    for (; is_bound && news.n_ports < settings->n_urls; news.n_ports++) {
        is_bound = bind_one(&listeners[news.n_ports], settings->urls[news.n_ports]);
        news.ports[news.n_ports] = listeners[news.n_ports].url.port;
    }

    int err = is_bound ? hgd_sandbox_gateway() ?: hgd_packet_send(supervisor, &news.base, NULL) : 0;
    for (size_t i = 0; i < settings->n_urls && is_bound && !err; i++)
        err = hgd_thread_start("accept", accept_clients, &listeners[i]);
    if (err)
        hgd_log("the gateway cannot start: %s", strerror(-err));
    free(news.ports);
    return is_bound && !err;
}

int hgd_gateway_main(int socket)
{
    supervisor = socket;
    max_strangers = HGD_MIN((size_t)sysconf(_SC_OPEN_MAX) / 4, MAX_STRANGERS);
    Hgd__GatewaySettings *settings;
    struct hgd_fds fds;
    while (hgd_packet_receive(supervisor, &hgd__gateway_settings__descriptor,
                              (ProtobufCMessage **)&settings, &fds) == 0) {
        bool is_applied = apply(settings);
        bool works = listeners || (is_applied && start_listening(settings));
        hgd__gateway_settings__free_unpacked(settings, NULL);
        if (!works)
            return EXIT_FAILURE;
    }
    hgd_remote_clients_await_end();
    return EXIT_SUCCESS;
}
