#include "daemon/supervisor/worker/watchdog.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "daemon/supervisor/worker/worker_process.h"

/* A driver takes long to start on a busy machine, and over the calls that hold a device. */
#define DRIVER_FACTOR 12
/* A killed thread that is still there is in the kernel, and will not come back from it. */
#define DEATH_MS 2000

static void on_answer(struct hgd_worker_request *request, const Hgd__WorkerResponse *response,
                      struct hgd_fds *fds)
{
    (void)request, (void)response, (void)fds;
}

static void check(struct hgd_worker_process *worker)
{
    uint64_t limit_ms = hgd_config.worker_timeout_ms * (worker->is_ready ? 1 : DRIVER_FACTOR);
    if (worker->is_killed) {
        if (worker->silent_ms >= DEATH_MS)
            hgd_worker_process_abandon(worker);
    } else if (!worker->ping.is_pending) {
        worker->silent_ms = 0;
        hgd_worker_request_init(&worker->ping, HGD__WORKER_REQUEST__KIND_USAGE, 0)->usage = true;
        worker->ping.message.max_hold_ms = hgd_config.worker_timeout_ms * DRIVER_FACTOR;
        hgd_worker_process_send(worker, &worker->ping, on_answer);
    } else if (limit_ms > 0 && worker->silent_ms >= limit_ms) {
        hgd_event_log_add(HGD_EVENT_WORKER, NULL, "worker %d has stopped answering, and is killed",
                          worker->pid);
        hgd_worker_process_kill(worker);
    }
}

void hgd_watchdog_tick(uint64_t interval_ms)
{
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link) {
        worker->silent_ms += interval_ms;
        if (!worker->is_lost && hgd_machine)
            check(worker);
        else if (worker->is_lost && !worker->is_killed && worker->silent_ms >= DEATH_MS)
            hgd_worker_process_kill(worker);
    }
}
