#include "daemon/supervisor/client/doorbell.h"

#include <sys/epoll.h>

static int doorbells = -1;
static void (*on_rang)(struct hgd_client *client);

static void look(struct hgd_client *client)
{
    /* Its partner is hgd_ring_publish. */
    struct hgd_ring *ring = &client->session->ring;
    atomic_store(&ring->reader_watches, 0);
    if (atomic_load(&ring->n_written) != client->migration.ring_position)
        on_rang(client);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    struct epoll_event event;
    if (epoll_wait(doorbells, &event, 1, 0) == 1)
        look(event.data.ptr);
}

void hgd_doorbells_init(void (*rang)(struct hgd_client *client))
{
    static uv_poll_t poll;
    on_rang = rang;
    doorbells = epoll_create1(EPOLL_CLOEXEC);
    if (uv_poll_init(uv_default_loop(), &poll, doorbells) < 0)
        return;
    uv_poll_start(&poll, UV_READABLE, on_readable);
    uv_unref((uv_handle_t *)&poll);
}

void hgd_doorbell_watch(struct hgd_client *client)
{
    /* Edge-triggered, so that we never read it: the client could make that read block. */
    struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.ptr = client };
    if (epoll_ctl(doorbells, EPOLL_CTL_ADD, client->session_fds.fd[1], &event) == 0)
        look(client);
    else
        on_rang(client);
}

void hgd_doorbell_unwatch(const struct hgd_client *client)
{
    epoll_ctl(doorbells, EPOLL_CTL_DEL, client->session_fds.fd[1], NULL);
}
