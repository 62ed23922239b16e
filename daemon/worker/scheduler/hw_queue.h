/* Hardware queues: a device's vendor streams, and the tasks that are on them. A queue carries one
 * chain of one client's work, and is free for anyone once that has ended. While it is busy, its
 * client is charged for a part of the device's time. admission.h decides what goes on one. */
#pragma once

#include "daemon/worker/scheduler/task.h"

struct hgd_hw_queue {
    struct hgd_backend_queue *handle;
    struct hgd_device *device;
    struct hgd_partition *partition;
    enum hgd_priority priority;
    uint32_t index; /* Among its device's. */
    uint32_t n_submitted, n_signalled;
    struct hgd_worker_client *client;            /* NULL while idle. */
    const struct hgd_worker_client *last_client; /* The client that used it last. */
    struct hgd_task_list tasks;
    uint32_t n_queued, n_kernels;              /* Device work among those, and its kernels. */
    uint32_t width;                            /* Of the widest, since it was last idle. */
    uint64_t submitted_ns;                     /* The last pass that submitted to it. */
    uint64_t delayed_ns;                       /* When work last reached the device late. */
    uint64_t checked_ns;                       /* When it last showed signs of life, */
    uint64_t progressed_ns;                    /* and when it last began or ended some work. */
    uint64_t n_kernels_ended, kernel_ended_ns; /* overdue.c's. */
    uint64_t shared_clock_ns;                  /* Its device's, when its client was last charged. */
    TAILQ_ENTRY(hgd_hw_queue) link;
};

TAILQ_HEAD(hgd_hw_queue_list, hgd_hw_queue);
extern struct hgd_hw_queue_list hgd_busy_hw_queues;

static inline bool hgd_hw_queues_are_busy(void)
{
    return !TAILQ_EMPTY(&hgd_busy_hw_queues);
}

/* The part of its device whose queues take the task. */
static inline struct hgd_partition *hgd_task_partition(const struct hgd_task *task,
                                                       const struct hgd_fair_share *share)
{
    return hgd_partition_within(share->partition, task->record ? task->record->cu_mask : 0);
}

/* It ends the process. `device` is NULL if the driver does not say which has failed. */
typedef void hgd_device_fault_handler(const struct hgd_device *device, hipError_t fault);
void hgd_hw_queues_set_fault_handler(hgd_device_fault_handler *handler);
void hgd_hw_queue_check_health(struct hgd_hw_queue *queue);
/* Looks for a fault that no queue need show. */
void hgd_hw_queues_check_process(void);

/* Submits device work to an idle queue. If its client skips work, or no queue can be had, the task
 * ends instead; and it may have to be prepared again. */
void hgd_hw_queue_start_chain(struct hgd_task *task, struct hgd_fair_share *share,
                              enum hgd_priority priority);
/* For device work or a marker that is next in line on `queue`. */
void hgd_hw_queue_extend(struct hgd_hw_queue *queue, struct hgd_task *task);
/* Ends the tasks that the device has finished, and returns whether there were any. */
bool hgd_hw_queue_reap(struct hgd_hw_queue *queue);

/* Makes sure that the end of all submitted work will be seen. */
void hgd_hw_queues_signal(void);
/* The time before which no work is likely to end. It is past if there is no telling. */
uint64_t hgd_hw_queues_quiet_until_ns(void);
/* Charges clients for the device time of work that is still running. */
void hgd_hw_queues_charge_time(void);
/* For a client that is about to be freed. */
void hgd_hw_queues_forget(const struct hgd_worker_client *client);
