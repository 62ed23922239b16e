#include "daemon/supervisor/worker/spare_worker.h"

#include "daemon/supervisor/base/machine.h"

#define DELAY_MS 250
/* For the code, graphs and page tables of clients that arrive in a context. */
#define ARRIVAL_BYTES (128 * HGD_MIB)

static uv_timer_t timer;
static struct kind {
    bool is_used;
    uint64_t devices;
    struct hgd_worker_request opening;
} kinds[2];

struct hgd_worker_process *hgd_spare_worker_find(bool side_by_side)
{
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        if (!worker->pool && !worker->is_killed && !worker->is_lost &&
            worker->side_by_side == side_by_side)
            break;
    return worker;
}

static void on_opened(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                      struct hgd_fds *fds)
{
    (void)request, (void)response, (void)fds;
    hgd_spare_worker_renew_soon();
}

void hgd_spare_worker_renew_now(bool side_by_side)
{
    struct kind *kind = &kinds[side_by_side];
    if (hgd_worker_processes_lack_room()) {
        hgd_spare_worker_renew_soon();
        return;
    }
    struct hgd_worker_process *spare = hgd_spare_worker_find(side_by_side);
    if (!spare && hgd_worker_process_spawn(side_by_side, &spare) < 0)
        return;
    uint64_t unopened = kind->devices & ~spare->devices_opened;
    if (unopened && !kind->opening.is_pending) {
        hgd_worker_request_init(&kind->opening, HGD__WORKER_REQUEST__KIND_OPEN_DEVICE, 0)
            ->open_device = (uint32_t)__builtin_ctzll(unopened);
        hgd_worker_process_send(spare, &kind->opening, on_opened);
    }
}

static void renew(uv_timer_t *unused)
{
    (void)unused;
    for (size_t i = 0; i < HGD_COUNT(kinds); i++)
        if (kinds[i].is_used)
            hgd_spare_worker_renew_now(i);
}

void hgd_spare_worker_renew_soon(void)
{
    if (!hgd_config.has_spare || uv_is_active((uv_handle_t *)&timer))
        return;
    if (!timer.loop) {
        uv_timer_init(uv_default_loop(), &timer);
        uv_unref((uv_handle_t *)&timer);
    }
    uv_timer_start(&timer, renew, DELAY_MS, 0);
}

void hgd_spare_worker_note_use(bool side_by_side, uint64_t devices)
{
    kinds[side_by_side].is_used = true;
    kinds[side_by_side].devices |= devices;
    hgd_spare_worker_renew_soon();
}

bool hgd_spare_worker_is_useless(const struct hgd_worker_process *spare)
{
    return !kinds[spare->side_by_side].is_used && kinds[!spare->side_by_side].is_used;
}

static uint64_t missing_devices(bool side_by_side)
{
    const struct hgd_worker_process *spare = hgd_spare_worker_find(side_by_side);
    return hgd_config.has_spare ? kinds[side_by_side].devices & ~(spare ? spare->devices_opened : 0)
                                : 0;
}

uint64_t hgd_spare_worker_headroom(uint32_t device)
{
    if (hgd_machine->is_native || !hgd_machine->devices[device]->places_memory)
        return 0;
    return ARRIVAL_BYTES + HGD_CONTEXT_BYTES * ((missing_devices(false) >> device & 1) +
                                                (missing_devices(true) >> device & 1));
}

bool hgd_spare_worker_is_coming(void)
{
    return !hgd_machine->is_native && !hgd_worker_processes_lack_room() &&
           (missing_devices(false) || missing_devices(true));
}
