#include "client/remote/relay/receiver.h"

#include "client/remote/relay/handshake.h"
#include "client/remote/relay/link.h"
#include "graph/strided.h"

#include <pthread.h>
#include <stdlib.h>

static struct hgd_connection *connection;
static struct hgd_session *session;
static int library;
static hipError_t ending;
static bool is_broken;

static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;

/* Guards the rest. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_changed = PTHREAD_COND_INITIALIZER;
static bool has_ended;
static TAILQ_HEAD(, hgd_delivery) expected = TAILQ_HEAD_INITIALIZER(expected);
static struct watch {
    uint64_t address;
    struct hgd_printf_ring *output;
} watches[HGD_MAX_WATCHES];
static size_t n_watches;
/* The request that has no response yet, unless its number is 0. */
static uint64_t awaited_number;
static uint8_t awaited[HGD_MAX_REMOTE_REQUEST_BYTES];
static size_t n_awaited_bytes;

void hgd_receiver_ask(const Hgd__Request *request)
{
    if (hgd__request__get_packed_size(request) > sizeof awaited) {
        hgd_link_end("a request is too long for the network");
        return;
    }
    hgd_link_lock();
    n_awaited_bytes = hgd__request__pack(request, awaited);
    pthread_mutex_lock(&lock);
    awaited_number = request->number;
    pthread_mutex_unlock(&lock);
    hgd_link_send(HGD_REMOTE_REQUEST, NULL, 0, awaited, n_awaited_bytes);
    hgd_link_unlock();
}

/* The gateway sends no data or output before it has these, so the lock holds up nothing. */
void hgd_receiver_restate(void)
{
    pthread_mutex_lock(&lock);
    for (const struct watch *watch = watches; watch < watches + n_watches; watch++) {
        struct hgd_print_position position = { watch->address, watch->output->n_placed };
        hgd_link_send(HGD_REMOTE_WATCH, &position, sizeof position, NULL, 0);
    }
    const struct hgd_delivery *delivery;
    TAILQ_FOREACH(delivery, &expected, link)
        hgd_link_send(HGD_REMOTE_FETCH, &delivery->fetch, sizeof delivery->fetch, NULL, 0);
    pthread_mutex_unlock(&lock);
    uint64_t n_replies = session->n_replies;
    hgd_link_send(HGD_REMOTE_READY, &n_replies, sizeof n_replies, NULL, 0);
}

void hgd_receiver_ask_again(void)
{
    pthread_mutex_lock(&lock);
    bool awaits = awaited_number != 0;
    pthread_mutex_unlock(&lock);
    if (awaits)
        hgd_link_send(HGD_REMOTE_REQUEST, NULL, 0, awaited, n_awaited_bytes);
}

void hgd_receiver_expect(struct hgd_delivery *delivery)
{
    hgd_link_lock();
    pthread_mutex_lock(&lock);
    if (!has_ended)
        TAILQ_INSERT_TAIL(&expected, delivery, link);
    pthread_mutex_unlock(&lock);
    hgd_link_send(HGD_REMOTE_FETCH, &delivery->fetch, sizeof delivery->fetch, NULL, 0);
    hgd_link_unlock();
}

void hgd_receiver_watch(uint64_t address, struct hgd_printf_ring *output)
{
    hgd_link_lock();
    pthread_mutex_lock(&lock);
    if (n_watches < HGD_MAX_WATCHES)
        watches[n_watches++] = (struct watch){ .address = address, .output = output };
    pthread_mutex_unlock(&lock);
    hgd_link_send(HGD_REMOTE_WATCH, &(struct hgd_print_position){ address, 0 },
                  sizeof(struct hgd_print_position), NULL, 0);
    hgd_link_unlock();
}

void hgd_receiver_await_changes(void)
{
    pthread_mutex_lock(&changing);
    pthread_mutex_unlock(&changing);
}

static bool refuse(const char *what)
{
    is_broken = true;
    return hgd_connection_close(connection, "it has sent %s", what);
}

static bool take_beat(uint32_t n_bytes)
{
    (void)n_bytes;
    return true;
}

static bool take_response(uint32_t n_bytes)
{
    Hgd__Response *response = hgd_handshake_receive_response(connection, n_bytes);
    if (!response)
        return false;
    /* After a cut, one may come twice. */
    pthread_mutex_lock(&lock);
    bool is_awaited = awaited_number != 0 && response->number == awaited_number;
    awaited_number = is_awaited ? 0 : awaited_number;
    pthread_mutex_unlock(&lock);
    int err = is_awaited ? hgd_packet_send(library, &response->base, NULL) : 0;
    hgd__response__free_unpacked(response, NULL);
    return !err || refuse("a response that no one awaits");
}

static bool take_data(uint32_t n_bytes)
{
    uint64_t address;
    if (!hgd_connection_receive(connection, &address, sizeof address))
        return false;
    pthread_mutex_lock(&lock);
    struct hgd_delivery *delivery = TAILQ_FIRST(&expected);
    while (delivery && delivery->fetch.address != address)
        delivery = TAILQ_NEXT(delivery, link);
    pthread_mutex_unlock(&lock);
    if (!delivery || delivery->fetch.n_bytes != n_bytes - sizeof address)
        return refuse("data that was not asked for");

    const struct hgd_span *dst = &delivery->dst;
    for (uint64_t z = 0; z < delivery->depth; z++)
        for (uint64_t y = 0; y < delivery->height; y++)
            if (!hgd_connection_receive(connection, hgd_pointer(hgd_span_at(dst, 0, y, z)),
                                        delivery->width))
                return false;
    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&expected, delivery, link);
    pthread_mutex_unlock(&lock);
    /* Partner: hgd_counter_wait_locked. */
    atomic_store_explicit(&delivery->n_arrived, 1, memory_order_release);
    hgd_futex_wake(&session->futex);
    return true;
}

/* As a kernel would: each record's first word goes in last. They fit, since kernels wait for the
 * library's n_read. */
static void append(struct watch *watch, const uint64_t *words, size_t n_words)
{
    struct hgd_printf_ring *output = watch->output;
    for (size_t n, at = 0; at < n_words; at += n) {
        n = HGD_MIN(HGD_MAX(1, (uint32_t)words[at]), n_words - at);
        /* Partner: print_ring in client/module/device_printf.c. */
        for (size_t i = n; i-- > 0;)
            __atomic_store_n(&output->words[(output->n_placed + i) % HGD_PRINTF_WORDS],
                             words[at + i], __ATOMIC_RELEASE);
        __atomic_store_n(&output->n_placed, output->n_placed + n, __ATOMIC_RELAXED);
    }
}

/* NULL if the connection has failed. */
static void *receive_new(size_t n_bytes)
{
    void *bytes = malloc(n_bytes + 1);
    if (!bytes)
        refuse("more than this process has memory for");
    else if (hgd_connection_receive(connection, bytes, n_bytes))
        return bytes;
    free(bytes);
    return NULL;
}

static bool take_printed(uint32_t n_bytes)
{
    struct hgd_printed *printed = receive_new(n_bytes);
    if (!printed)
        return false;
    pthread_mutex_lock(&lock);
    for (struct watch *watch = watches; watch < watches + n_watches; watch++) {
        if (watch->address != printed->address)
            continue;
        append(watch, (uint64_t *)(printed + 1), (n_bytes - sizeof *printed) / sizeof(uint64_t));
        __atomic_store_n(&watch->output->n_dropped, printed->n_dropped, __ATOMIC_RELAXED);
        __atomic_store_n(&watch->output->n_failures, printed->n_failures, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&lock);
    free(printed);
    return true;
}

static bool take_reply(uint32_t n_bytes)
{
    if (!hgd_connection_receive(connection, session->reply, n_bytes))
        return false;
    session->n_reply_bytes = n_bytes;
    atomic_fetch_add(&session->n_replies, 1); /* Partner: hgd_command_call. */
    hgd_futex_wake(&session->futex);
    return true;
}

/* The stores' partners are those that the worker's have in a local client. */
static bool apply(const struct hgd_change *change)
{
    uint32_t slot = change->slot;
    if (change->kind == HGD_CHANGE_STREAM && slot < HGD_MAX_STREAMS) {
        atomic_store(&session->streams[slot], change->count);
    } else if (change->kind == HGD_CHANGE_EVENT && slot < HGD_MAX_EVENTS) {
        atomic_store(&session->events[slot].time_ns, change->detail);
        atomic_store(&session->events[slot].n_records, change->count);
    } else if (change->kind == HGD_CHANGE_MAILBOX && slot < HGD_COUNT(session->mailboxes)) {
        session->mailboxes[slot].token = change->detail;
        atomic_store(&session->mailboxes[slot].n_posted, change->count);
        hgd_futex_wake(&session->mailboxes[slot].futex);
    } else if (change->kind == HGD_CHANGE_LOADS) {
        atomic_store(&session->n_load_changes, change->count);
    } else {
        return refuse("a counter that does not exist");
    }
    return true;
}

static bool take_changes(uint32_t n_bytes)
{
    struct hgd_change *changes = receive_new(n_bytes);
    bool works = changes;
    pthread_mutex_lock(&changing);
    for (size_t i = 0; works && i < n_bytes / sizeof *changes; i++)
        works = apply(&changes[i]);
    pthread_mutex_unlock(&changing);
    hgd_futex_wake(&session->futex);
    free(changes);
    return works;
}

static bool take_end(uint32_t n_bytes)
{
    uint32_t error;
    if (hgd_connection_receive(connection, &error, n_bytes))
        ending = error;
    return false;
}

static bool take_ack(uint32_t n_bytes)
{
    uint64_t n_frames;
    if (!hgd_connection_receive(connection, &n_frames, n_bytes))
        return false;
    hgd_link_acknowledge(n_frames);
    return true;
}

static const struct {
    bool (*take)(uint32_t n_bytes);
    uint32_t min_bytes, max_bytes;
} takers[] = {
    [HGD_REMOTE_RESPONSE] = { take_response, 0, HGD_MAX_PACKET_BYTES },
    [HGD_REMOTE_BEAT] = { take_beat, 0, 0 },
    [HGD_REMOTE_DATA] = { take_data, sizeof(uint64_t), sizeof(uint64_t) + HGD_MAX_PIECE_BYTES },
    [HGD_REMOTE_PRINTED] = { take_printed, sizeof(struct hgd_printed),
                             sizeof(struct hgd_printed) + HGD_PRINTF_WORDS * sizeof(uint64_t) },
    [HGD_REMOTE_REPLY] = { take_reply, 0, sizeof session->reply },
    [HGD_REMOTE_CHANGES] = { take_changes, 0, HGD_MAX_CHANGES * sizeof(struct hgd_change) },
    [HGD_REMOTE_ACK] = { take_ack, sizeof(uint64_t), sizeof(uint64_t) },
    [HGD_REMOTE_END] = { take_end, sizeof(uint32_t), sizeof(uint32_t) },
};

static bool take_frame(void)
{
    struct hgd_frame frame;
    if (!hgd_connection_receive(connection, &frame, sizeof frame))
        return false;
    if (frame.type >= HGD_COUNT(takers) || !takers[frame.type].take ||
        frame.n_bytes < takers[frame.type].min_bytes ||
        frame.n_bytes > takers[frame.type].max_bytes)
        return refuse("a frame of no known type and size");
    return takers[frame.type].take(frame.n_bytes);
}

void hgd_receiver_init(struct hgd_session *to, int socket)
{
    session = to;
    library = socket;
}

bool hgd_receiver_run(struct hgd_connection *from, hipError_t *err)
{
    connection = from;
    while (take_frame())
        continue;
    *err = ending;
    return !ending && !is_broken;
}

void hgd_receiver_end(void)
{
    pthread_mutex_lock(&lock);
    has_ended = true;
    pthread_cond_broadcast(&has_changed);
    pthread_mutex_unlock(&lock);
}

void hgd_receiver_await_end(void)
{
    pthread_mutex_lock(&lock);
    while (!has_ended)
        pthread_cond_wait(&has_changed, &lock);
    pthread_mutex_unlock(&lock);
}
