#include "daemon/worker/scheduler/room_wait.h"

#include "common/log.h"
#include "daemon/worker/client/ring_reader.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/worker_response.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_BYTES (256 * HGD_MIB)
#define MAX_GRANTS 16
/* The supervisor may have been busy with the client's own request, or have been replaced. */
#define RETRY_NS HGD_NS_PER_S

struct wait {
    struct hgd_room_need *need;
    void (*retry)(struct hgd_room_need *need);
    uint64_t client, due_ns;
    LIST_ENTRY(wait) link;
};

static LIST_HEAD(, wait) waits;

/* NULL if it has ended. */
static struct hgd_worker_client *find_served(uint64_t id)
{
    struct hgd_worker_client *client;
    LIST_FOREACH(client, &hgd_worker_clients, link)
        if (client->id.address == id && !client->has_ended)
            break;
    return client;
}

static bool is_moving_in(const struct hgd_worker_client *client)
{
    return !client->reader.is_started || hgd_ring_reader_is_replaying(client) ||
           (client->reader.record && hgd_worker_client_is_answered(client));
}

bool hgd_room_await(struct hgd_room_need *need, uint64_t client, const struct hgd_device *device,
                    void (*retry)(struct hgd_room_need *need))
{
    if (hgd_backend->is_native || need->is_refused || need->n_grants == MAX_GRANTS ||
        !find_served(client))
        return false;
    struct wait *wait = malloc(sizeof *wait);
    if (!wait)
        return false;
    *wait = (struct wait){ need, retry, client, .due_ns = hgd_now_ns() + RETRY_NS };
    LIST_INSERT_HEAD(&waits, wait, link);

    Hgd__DeviceBytes room = HGD__DEVICE_BYTES__INIT;
    room.device = device->ordinal;
    room.n_bytes = FIRST_BYTES << need->n_grants;
    Hgd__Notice notice = HGD__NOTICE__INIT;
    notice.kind = HGD__NOTICE__KIND__LACKS_ROOM;
    notice.client = client;
    notice.room = &room;
    hgd_worker_notify(&notice, -1);
    return true;
}

void hgd_room_answer(uint64_t client, bool has_room)
{
    struct hgd_worker_client *served = LIST_EMPTY(&waits) ? NULL : find_served(client);
    struct wait *wait;
    LIST_FOREACH(wait, &waits, link) {
        if (wait->client != client || wait->due_ns == 0)
            continue;
        if (!has_room && served && is_moving_in(served)) {
            if (!served->has_lacked_room)
                hgd_log("client %" PRIu64 " has moved, and waits for room on its device", client);
            served->has_lacked_room = true;
            return;
        }
        wait->due_ns = 0;
        wait->need->n_grants += has_room;
        /* Shared code may have other clients to wait for. */
        wait->need->is_refused = !has_room && served;
    }
}

bool hgd_room_waits_poll(void)
{
    struct wait *wait = LIST_FIRST(&waits);
    while (wait && wait->due_ns > hgd_pass_ns)
        wait = LIST_NEXT(wait, link);
    if (!wait)
        return false;
    LIST_REMOVE(wait, link);
    wait->retry(wait->need);
    free(wait);
    return true;
}

bool hgd_room_waits_are_pending(void)
{
    return !LIST_EMPTY(&waits);
}
