#include "daemon/worker/scheduler/fault.h"

#include "common/log.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/worker_response.h"
#include "daemon/worker/scheduler/hw_queue.h"
#include "daemon/worker/scheduler/late_fault.h"
#include "daemon/worker/scheduler/usage_report.h"

#include <stdlib.h>
#include <unistd.h>

#define MAX_SUSPECTS_NAMED 256
/* A GPU's driver holds up other processes' calls while it tears a context down, so the next worker
 * gets this long to take over first. */
#define LINGER_US 200000

/* Notes the work that has ended unseen, and returns whether any other had begun. Ending it here
 * would start more. Where a kernel can signal despite its fault, no signal counts any longer. */
static bool has_lost_work(const struct hgd_hw_queue *queue)
{
    uint32_t progress = hgd_backend->progress(queue->handle);
    for (uint32_t later; (later = hgd_backend->progress(queue->handle)) != progress;)
        progress = later;
    bool is_lost = false;
    const struct hgd_task *task;
    TAILQ_FOREACH(task, &queue->tasks, link) {
        /* What a read has found goes with this worker, so the next one reads again. */
        if (!task->type->submit || task->type->only_reads)
            continue;
        /* A repeatable copy too, since it must not run again after the work that followed it. */
        if (!hgd_backend->process_fault && (int32_t)(progress - task->sequence) >= 0)
            hgd_task_set_state(task, HGD_TASK_ENDED);
        else
            is_lost |= !task->is_repeatable;
    }
    return is_lost;
}

static _Noreturn void on_device_fault(const struct hgd_device *device, hipError_t fault)
{
    if (device)
        hgd_log("device %u has failed with HIP error %d, which ends its worker", device->ordinal,
                fault);
    else
        hgd_log("a device has failed with HIP error %d, which ends its worker", fault);
    uint64_t suspects[MAX_SUSPECTS_NAMED];
    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.error = fault;
    response.suspects = suspects;
    response.has_stopped = device && !hgd_backend->is_native;
    const struct hgd_hw_queue *queue;
    TAILQ_FOREACH(queue, &hgd_busy_hw_queues, link) {
        response.has_stopped &= queue->device == device;
        bool is_new = has_lost_work(queue) && (!device || queue->device == device);
        for (size_t i = 0; i < response.n_suspects; i++)
            is_new &= suspects[i] != queue->client->id.address;
        if (is_new && response.n_suspects < MAX_SUSPECTS_NAMED)
            suspects[response.n_suspects++] = queue->client->id.address;
    }
    struct hgd_worker_client *last = hgd_late_fault_suspect();
    if (last && response.n_suspects == 0) {
        hgd_worker_client_lose_work(last, fault);
        suspects[response.n_suspects++] = last->id.address;
    }
    /* They need not wait for the next worker to hear of it. */
    TAILQ_FOREACH(queue, &hgd_busy_hw_queues, link)
        if (response.has_stopped && has_lost_work(queue))
            hgd_worker_client_lose_work(queue->client, fault);
    hgd_usage_report_fill(&response, NULL);
    hgd_worker_respond(&response, -1);
    if (response.has_stopped)
        usleep(LINGER_US);
    /* Exit handlers would tear the driver down under running jobs and kernels. */
    _exit(EXIT_FAILURE);
}

static void check_devices(void)
{
    hgd_hw_queues_check_process();
    /* Otherwise a kernel that has faulted never ends, so its queue is still busy. */
    struct hgd_hw_queue *queue;
    TAILQ_FOREACH(queue, &hgd_busy_hw_queues, link)
        hgd_hw_queue_check_health(queue);
}

void hgd_fault_init(void)
{
    hgd_hw_queues_set_fault_handler(on_device_fault);
    hgd_dispatcher_set_device_check(check_devices);
}
