#include "tests/api/remote/support/proxy.h"

#include "tests/rig/rig.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define N_CHUNKS 64

struct chunk {
    uint64_t due_ns, n_hops;
    ssize_t n_bytes, n_sent; /* No bytes stand for a hang-up. */
    char bytes[64 * HGD_KIB];
};

struct queue {
    struct proxy_way *way, *back;
    int from, to;
    size_t n_in, n_out;
    bool has_ended;
    struct chunk *chunks;
};

static struct proxy *proxy;
static int listener;
static struct sockaddr_in gateway;

static bool has_room(const struct queue *queue)
{
    return !queue->has_ended && queue->n_in - queue->n_out < N_CHUNKS;
}

static void take(struct queue *queue)
{
    struct chunk *chunk = &queue->chunks[queue->n_in % N_CHUNKS];
    ssize_t n = recv(queue->from, chunk->bytes, sizeof chunk->bytes, MSG_DONTWAIT);
    if (n < 0 && errno == EAGAIN)
        return;
    queue->has_ended = n <= 0;
    chunk->due_ns = hgd_now_ns() + proxy->delay_ns;
    chunk->n_hops = queue->back->n_hops + 1;
    chunk->n_bytes = HGD_MAX(n, 0);
    chunk->n_sent = 0;
    queue->n_in++;
}

static struct chunk *due(struct queue *queue)
{
    struct chunk *chunk = &queue->chunks[queue->n_out % N_CHUNKS];
    bool is_due =
        queue->n_out < queue->n_in && !queue->way->is_held && chunk->due_ns <= hgd_now_ns();
    return is_due ? chunk : NULL;
}

/* False once the link is to break. */
static bool deliver(struct queue *queue, struct chunk *chunk)
{
    struct proxy_way *way = queue->way;
    if (chunk->n_bytes == 0 || (way->cut_at_bytes && way->n_bytes >= way->cut_at_bytes))
        return false;
    way->n_hops = chunk->n_hops;
    uint64_t n_bytes = (uint64_t)(chunk->n_bytes - chunk->n_sent);
    if (way->cut_at_bytes)
        n_bytes = HGD_MIN(n_bytes, way->cut_at_bytes - way->n_bytes);
    ssize_t n = send(queue->to, chunk->bytes + chunk->n_sent, n_bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (n < 0)
        return errno == EAGAIN;
    way->n_bytes += (uint64_t)n;
    chunk->n_sent += n;
    queue->n_out += chunk->n_sent == chunk->n_bytes;
    return true;
}

static void carry(int client, int server)
{
    static struct chunk chunks[2][N_CHUNKS];
    struct queue queues[] = { { &proxy->up, &proxy->down, client, server, .chunks = chunks[0] },
                              { &proxy->down, &proxy->up, server, client, .chunks = chunks[1] } };
    for (;;) {
        struct pollfd waits[4];
        for (size_t i = 0; i < 2; i++) {
            struct queue *queue = &queues[i];
            if (has_room(queue))
                take(queue);
            struct chunk *chunk = due(queue);
            if (chunk && !deliver(queue, chunk))
                return;
            waits[2 * i] = (struct pollfd){ has_room(queue) ? queue->from : -1, POLLIN, 0 };
            waits[2 * i + 1] = (struct pollfd){ due(queue) ? queue->to : -1, POLLOUT, 0 };
        }
        poll(waits, HGD_COUNT(waits), 2);
    }
}

/* Short lengths are as likely as long ones, so that handshakes are cut too. */
static void choose_cut(struct proxy_way *way)
{
    static unsigned seed = 1;
    uint64_t most = proxy->most_bytes >> rand_r(&seed) % 8;
    if (most)
        way->cut_at_bytes = way->n_bytes + 1 + (uint64_t)rand_r(&seed) % most;
}

static void serve(void)
{
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        proxy->n_connections++;
        choose_cut(&proxy->up);
        choose_cut(&proxy->down);
        int server = socket(AF_INET, SOCK_STREAM, 0);
        ck_assert_int_ge(server, 0);
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        if (connect(server, (struct sockaddr *)&gateway, sizeof gateway) == 0)
            carry(client, server);
        close(server);
    }
}

struct proxy *proxy_start(uint16_t gateway_port)
{
    proxy = mmap(NULL, sizeof *proxy, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(proxy != MAP_FAILED);
    struct sockaddr_in own = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    gateway = own;
    gateway.sin_port = htons(gateway_port);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(listener >= 0 && bind(listener, (struct sockaddr *)&own, sizeof own) == 0 &&
              listen(listener, 1) == 0 &&
              getsockname(listener, (struct sockaddr *)&own, &(socklen_t){ sizeof own }) == 0);
    proxy->port = ntohs(own.sin_port);
    rig_fork(serve);
    close(listener);
    return proxy;
}
