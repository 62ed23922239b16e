#include "daemon/supervisor/swap/survey.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/memory/room.h"
#include "daemon/supervisor/monitor/stats.h"

struct hgd_surveys hgd_surveys;

static struct hgd_stats_waiter stats;
static struct hgd_worker_request measures[HGD_MAX_DEVICES];
static uint64_t n_known_bytes[HGD_MAX_DEVICES]; /* What was resident when each was asked for. */
static void (*on_done)(void);
static uint64_t begun_ms;
static size_t n_pending;

static void end_step(void)
{
    if (--n_pending > 0)
        return;
    hgd_surveys.n_ended++;
    hgd_surveys.time_ms = begun_ms;
    on_done();
}

static void on_measured(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                        struct hgd_fds *fds)
{
    (void)fds;
    uint32_t device = request->message.free_bytes;
    const struct hgd_room *room = &hgd_rooms[device];
    if (!response->error && n_known_bytes[device] == room->n_resident_bytes + room->n_leaving_bytes)
        hgd_room_measure(device, response->n_bytes);
    end_step();
}

static void measure(uint32_t device)
{
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        if (worker->devices_opened >> device & 1 && !worker->is_lost && !worker->is_killed &&
            !worker->usage_request.is_pending)
            break;
    if (!worker)
        return;
    n_known_bytes[device] = hgd_rooms[device].n_resident_bytes + hgd_rooms[device].n_leaving_bytes;
    hgd_worker_request_init(&measures[device], HGD__WORKER_REQUEST__KIND_FREE_BYTES, 0)
        ->free_bytes = device;
    n_pending++;
    hgd_worker_process_send(worker, &measures[device], on_measured);
}

static void on_refreshed(struct hgd_stats_waiter *waiter)
{
    (void)waiter;
    for (uint32_t device = 0; device < hgd_machine->n_devices && !hgd_machine->is_native; device++)
        measure(device);
    end_step();
}

void hgd_survey_start(void (*done)(void))
{
    if (n_pending > 0)
        return;
    n_pending = 1;
    on_done = done;
    hgd_surveys.n_begun++;
    begun_ms = uv_now(uv_default_loop());
    stats.done = on_refreshed;
    hgd_stats_refresh(&stats);
}
