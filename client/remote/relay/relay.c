/* The relay library: connects, and runs the two threads that send and receive. */
#include "client/remote/relay/interface.h"

#include "client/remote/relay/handshake.h"
#include "client/remote/relay/link.h"
#include "client/remote/relay/receiver.h"
#include "common/log.h"
#include "graph/strided.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define FIRST_PAUSE_US 1000U
#define MAX_PAUSE_US 200000U

static char *address;
static Hgd__Response *greeting;
static struct hgd_session *session;
static int library = -1, doorbell = -1;
static _Atomic uint32_t timeout_ms;

static void send_frame(enum hgd_remote_type type, const void *head, size_t n_head_bytes,
                       const void *rest, size_t n_rest_bytes)
{
    hgd_link_lock();
    hgd_link_send(type, head, n_head_bytes, rest, n_rest_bytes);
    hgd_link_unlock();
}

/* Whatever the program wrote while the last batch was leaving is the next. */
static void send_ring(void)
{
    static uint8_t batch[HGD_RING_BYTES];
    static struct hgd_ring_end reader;
    reader.ring = &session->ring;
    while (!hgd_link_has_ended() && !hgd_ring_unwatch(&reader)) {
        uint64_t position = reader.position;
        ssize_t n_bytes = hgd_ring_read(&reader, batch, sizeof batch);
        hgd_ring_release(&reader);
        hgd_futex_wake(&session->futex);
        if (n_bytes < 0)
            hgd_link_end("the program has damaged its ring of commands");
        else
            send_frame(HGD_REMOTE_RING, &position, sizeof position, batch, (size_t)n_bytes);
    }
}

static void send_request(void)
{
    ProtobufCMessage *request;
    struct hgd_fds fds;
    if (hgd_packet_receive(library, &hgd__request__descriptor, &request, &fds) < 0) {
        hgd_link_end(NULL);
        return;
    }
    hgd_receiver_ask((Hgd__Request *)request);
    protobuf_c_message_free_unpacked(request, NULL);
    hgd_fds_close(&fds);
}

static void *send_all(void *unused)
{
    (void)unused;
    struct pollfd sources[] = { { doorbell, POLLIN, 0 }, { library, POLLIN, 0 } };
    while (!hgd_link_has_ended()) {
        if (poll(sources, HGD_COUNT(sources), (int)timeout_ms / HGD_BEATS_PER_TIMEOUT) <= 0) {
            send_frame(HGD_REMOTE_BEAT, NULL, 0, NULL, 0);
            continue;
        }
        if (sources[0].revents)
            eventfd_read(doorbell, &(eventfd_t){ 0 });
        /* It may have rung for a new connection, which this brings up to date. */
        hgd_link_lock();
        hgd_link_unlock();
        /* Commands that were written before a request go first. */
        send_ring();
        if (sources[1].revents)
            send_request();
    }
    return NULL;
}

/* A send may wait for as long as the gateway is heard from. */
static void take_limits(struct hgd_connection *connection, const Hgd__Welcome *welcome)
{
    timeout_ms = HGD_MIN(welcome->timeout_ms, INT32_MAX);
    greeting->welcome->reconnect_ms = welcome->reconnect_ms;
    hgd_connection_limit(connection, (struct hgd_connection_limits){ .silence_ms = timeout_ms });
}

/* NULL if the time is up, or the daemon refuses; `cause` then has its reason. */
static struct hgd_connection *reconnect(char cause[static HGD_CAUSE_BYTES])
{
    uint64_t end_ms = hgd_now_ns() / HGD_NS_PER_MS + greeting->welcome->reconnect_ms, now_ms;
    for (unsigned pause_us = FIRST_PAUSE_US;
         !hgd_link_has_ended() && (now_ms = hgd_now_ns() / HGD_NS_PER_MS) < end_ms;
         pause_us = HGD_MIN(2 * pause_us, MAX_PAUSE_US)) {
        struct hgd_connection *connection;
        Hgd__Response *response = hgd_handshake_resume(
            greeting->welcome, (uint32_t)HGD_MIN(end_ms - now_ms, timeout_ms), &connection);
        if (!response) {
            usleep(pause_us);
            continue;
        }
        if (response->welcome && response->welcome->timeout_ms > 0) {
            take_limits(connection, response->welcome);
            hgd_link_go_up(connection, response->welcome->n_frames);
            eventfd_write(doorbell, 1);
        } else {
            snprintf(cause, HGD_CAUSE_BYTES, "%s", response->reason);
            hgd_connection_free(connection);
            connection = NULL;
        }
        hgd__response__free_unpacked(response, NULL);
        return connection;
    }
    return NULL;
}

static void *receive_all(void *first)
{
    char cause[HGD_CAUSE_BYTES];
    hipError_t err = hipSuccess;
    for (struct hgd_connection *connection = first; connection; connection = reconnect(cause)) {
        bool can_go_on = hgd_receiver_run(connection, &err);
        snprintf(cause, sizeof cause, "%s", hgd_connection_cause(connection));
        if (!can_go_on)
            break;
        hgd_link_go_down();
    }
    hgd_receiver_end();
    if (!err && !hgd_link_has_ended())
        hgd_log("the daemon at %s is lost: %s", address, cause);
    hgd_link_end(NULL);
    hgd_session_fail(session, err ?: hipErrorDeinitialized);
    shutdown(library, SHUT_RDWR);
    return NULL;
}

/* Returns 0 or negative errno. The caller closes the first of `fds`. */
static int make_session(struct hgd_fds *fds)
{
    doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int memory = hgd_sealed_memfd("hipgraph-session", sizeof *session);
    *fds = (struct hgd_fds){ { memory, doorbell }, 2 };
    if (doorbell < 0 || memory < 0)
        return -errno;
    session = mmap(NULL, sizeof *session, PROT_READ | PROT_WRITE, MAP_SHARED, fds->fd[0], 0);
    return session == MAP_FAILED ? -errno : 0;
}

static int start(struct hgd_connection *connection)
{
    if (greeting->error || !greeting->welcome || greeting->welcome->timeout_ms == 0) {
        hgd_link_end(NULL);
        return hgd_packet_send(library, &greeting->base, NULL);
    }
    take_limits(connection, greeting->welcome);
    struct hgd_fds fds;
    int err = make_session(&fds) ?: hgd_packet_send(library, &greeting->base, &fds);
    fds.n = 1;
    hgd_fds_close(&fds);
    hgd_receiver_init(session, library);
    return err ?: hgd_thread_start("hip-receive", receive_all, connection)
                      ?: hgd_thread_start("hip-send", send_all, NULL);
}

static hipError_t connect_to(const char *url, const Hgd__Hello *hello, uint64_t timeout_ns,
                             int *socket)
{
    struct hgd_connection *connection;
    hipError_t err = hgd_handshake_with_gateway(url, hello, timeout_ns, &connection, &greeting);
    if (err)
        return err;
    hgd_link_init(connection, hgd_receiver_restate, hgd_receiver_ask_again);
    int ends[2] = { -1, -1 };
    address = strdup(url);
    int failure =
        address && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? 0 : -errno;
    library = ends[0];
    failure = failure ?: start(connection);
    if (!failure) {
        *socket = ends[1];
        return hipSuccess;
    }
    hgd_log("cannot use the daemon at %s: %s", url, strerror(-failure));
    hgd_link_end(NULL);
    hgd_fds_close(&(struct hgd_fds){ { ends[1] }, 1 });
    return hipErrorOutOfMemory;
}

static void write_copy(uint64_t to, const struct hgd_copy_op *copy)
{
    const struct hgd_span *src = &copy->src;
    size_t n_bytes = copy->width * copy->height * copy->depth;
    if (n_bytes == copy->width) {
        send_frame(HGD_REMOTE_WRITE, &to, sizeof to, hgd_pointer(src->address), n_bytes);
        return;
    }
    uint8_t *rows = malloc(n_bytes);
    uint8_t *end = rows;
    for (uint64_t z = 0; z < copy->depth && rows; z++)
        for (uint64_t y = 0; y < copy->height; y++)
            end = mempcpy(end, hgd_pointer(hgd_span_at(src, 0, y, z)), copy->width);
    if (rows)
        send_frame(HGD_REMOTE_WRITE, &to, sizeof to, rows, n_bytes);
    else
        hgd_link_end("this process has no memory for a copy");
    free(rows);
}

static void release_output(uint64_t at, uint64_t n_words)
{
    send_frame(HGD_REMOTE_RELEASE, &(struct hgd_print_position){ at, n_words },
               sizeof(struct hgd_print_position), NULL, 0);
}

static void say_goodbye(void)
{
    hgd_link_end(NULL);
}

static void hang_up(void)
{
    say_goodbye();
    hgd_receiver_await_end();
}

__attribute__((visibility("default"))) const struct hgd_relay hgd_relay = {
    .connect = connect_to,
    .write = write_copy,
    .fetch = hgd_receiver_expect,
    .watch = hgd_receiver_watch,
    .release_output = release_output,
    .say_goodbye = say_goodbye,
    .await_changes = hgd_receiver_await_changes,
    .hang_up = hang_up,
};
