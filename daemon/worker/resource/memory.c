#include "daemon/worker/resource/memory.h"

#include "daemon/worker/client/mapping.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/worker_response.h"
#include "daemon/worker/scheduler/async_job.h"

#include "daemon/worker/scheduler/task.h"
#include "daemon/worker/scheduler/turn.h"
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

enum kind {
    PLACED,
    PLAIN,
    HOST,
};

/* The supervisor, each mapping and each job hold a reference. */
struct memory {
    struct hgd_range id; /* As a range of one. */
    enum kind kind;
    struct hgd_device *device;
    uint64_t n_bytes;
    size_t n_refs;
    bool exists;     /* In the back end. */
    bool is_leaving; /* It counts in its device's n_leaving_bytes. */
    struct hgd_memory *placed;
    uint64_t address; /* Of the other kinds. */
    uint8_t *host;
    int file; /* These two as in struct hgd_mapping. */
    uint64_t offset;
    struct hgd_async_job destruction;
    uint64_t destroy_request;
    STAILQ_HEAD(, map_job) jobs; /* Only the first is running. */
    SLIST_ENTRY(memory) link;
};

/* Each client that has it holds a reference. */
struct hgd_shared_mapping {
    struct hgd_range range;
    struct memory *memory;
    size_t n_refs; /* With none, it is being unmapped, and then a request may wait for that. */
    struct hgd_async_job removal;
    uint64_t unmap_request;
    SLIST_HEAD(, memory) waiting; /* Their next jobs are to map these addresses again. */
    LIST_ENTRY(hgd_shared_mapping) link;
};

/* A request to make memory, to map it, or both. */
struct map_job {
    struct hgd_async_job async;
    struct hgd_worker_client *client;
    struct memory *memory;
    struct hgd_range range; /* With address 0 if it is to stay unmapped. */
    bool is_new, has_retried;
    /* Clearing new memory is work for the device, and could be stuck behind another's kernel. */
    bool needs_turn;
    struct hgd_task *turn; /* While it has one. */
    uint64_t peers;        /* The devices that were open when it began, by bit. */
    int fd;
    uint64_t offset, n_headroom_bytes;
    uint64_t request;
    hipError_t err;
    bool cannot_fit;                       /* Whatever is being freed. */
    struct hgd_shared_mapping *in_the_way; /* While it waits for that to be unmapped. */
    struct hgd_stalled_request stalled;
    STAILQ_ENTRY(map_job) link;
};

static struct hgd_ranges memories;
static struct hgd_ranges mapped;
static LIST_HEAD(, hgd_shared_mapping) all_mappings;

/* Memory goes from n_leaving_bytes to the driver's count under this lock. */
static pthread_mutex_t leaving_lock = PTHREAD_MUTEX_INITIALIZER;

/* Then giving it back may take as long as another client's kernel, and no one waits for that. */
static bool leaves_slowly(const struct memory *memory)
{
    return memory->kind == PLACED && hgd_backend->unmap_waits;
}

static uint64_t removal_lane(const struct memory *memory, const struct hgd_worker_client *client)
{
    return hgd_worker_client_lane(client, leaves_slowly(memory) ? HGD_LANE_UNMAP : HGD_LANE_MEMORY);
}

hipError_t hgd_memory_count_free(struct hgd_device *device, uint64_t *n_bytes)
{
    if (!hgd_backend->unmap_waits)
        return hgd_backend->free_bytes(device->handle, n_bytes);
    pthread_mutex_lock(&leaving_lock);
    hipError_t err = hgd_backend->free_bytes(device->handle, n_bytes);
    *n_bytes += device->n_leaving_bytes;
    pthread_mutex_unlock(&leaving_lock);
    return err;
}

static void destroy_placed(struct memory *memory)
{
    struct hgd_device *device = memory->device;
    if (hgd_backend->memory_finish_clear)
        hgd_backend->memory_finish_clear(device->handle, memory->placed);
    if (!memory->is_leaving) {
        hgd_backend->memory_destroy(device->handle, memory->placed);
        return;
    }
    pthread_mutex_lock(&leaving_lock);
    hgd_backend->memory_destroy(device->handle, memory->placed);
    device->n_leaving_bytes -= memory->n_bytes;
    pthread_mutex_unlock(&leaving_lock);
}

static void destroy_run(struct hgd_async_job *job)
{
    struct memory *memory = HGD_CONTAINER(job, struct memory, destruction);
    struct hgd_backend_device *dev = memory->device->handle;
    if (memory->exists && memory->kind == PLACED)
        destroy_placed(memory);
    else if (memory->exists && memory->kind == PLAIN)
        hgd_backend->plain_free(dev, memory->address, memory->n_bytes);
    else if (memory->exists)
        hgd_backend->host_unregister(dev, memory->host);
    if (memory->host)
        munmap(memory->host, memory->n_bytes);
    if (memory->file >= 0)
        close(memory->file);
}

static void destroy_done(struct hgd_async_job *job)
{
    struct memory *memory = HGD_CONTAINER(job, struct memory, destruction);
    if (memory->destroy_request)
        hgd_worker_respond_status(memory->destroy_request, hipSuccess);
    free(memory);
}

static void memory_unref(struct memory *memory)
{
    if (--memory->n_refs > 0)
        return;
    if (memory->exists && memory->kind != PLACED)
        hgd_async_job_start_exclusive(&memory->destruction, memory->device, false);
    else
        hgd_async_job_start(&memory->destruction);
}

static struct memory *memory_find(uint64_t id)
{
    return (struct memory *)hgd_ranges_find(&memories, id, 1);
}

hipError_t hgd_memory_destroy(const Hgd__WorkerRequest *request)
{
    struct memory *memory = memory_find(request->destroy);
    if (!memory)
        return hipErrorNotFound;
    memory->destroy_request = request->id;
    memory->is_leaving = leaves_slowly(memory) && STAILQ_EMPTY(&memory->jobs) && memory->exists;
    if (memory->is_leaving)
        memory->device->n_leaving_bytes += memory->n_bytes;
    hgd_ranges_remove(&memories, &memory->id);
    memory_unref(memory);
    return hipSuccess;
}

_Static_assert(HGD_MAX_DEVICES <= 64, "a set of devices is one word");

static uint64_t open_devices(void)
{
    uint64_t set = 0;
    for (size_t i = 0; i < hgd_n_devices; i++)
        set |= (uint64_t)(hgd_devices[i].handle != NULL) << i;
    return set;
}

/* Any thread. A refusal only means that the peer's kernels cannot use it. */
static void share(const struct memory *memory, struct hgd_range range, uint64_t peers)
{
    if (memory->kind != PLACED || !hgd_backend->memory_share)
        return;
    for (unsigned peer = 0; peer < hgd_n_devices; peer++)
        if (peers >> peer & 1 && peer != memory->device->ordinal &&
            hgd_backend->reaches(peer, memory->device->ordinal))
            (void)hgd_backend->memory_share(hgd_devices[peer].handle, range.address, range.n_bytes);
}

void hgd_memory_share_all(struct hgd_device *peer)
{
    const struct hgd_shared_mapping *shared;
    LIST_FOREACH(shared, &all_mappings, link)
        share(shared->memory, shared->range, UINT64_C(1) << peer->ordinal);
    struct hgd_worker_client *client;
    LIST_FOREACH(client, &hgd_worker_clients, link)
        if (open_devices() != UINT64_C(1) << peer->ordinal)
            hgd_turn_await_mapping(client);
}

static void unplace(struct memory *memory, struct hgd_range range)
{
    if (memory->kind == PLACED)
        hgd_backend->memory_unmap(memory->device->handle, range.address, range.n_bytes);
}

static void start_next_job(struct memory *memory);

static void stop_waiting(struct map_job *job)
{
    SLIST_REMOVE(&job->in_the_way->waiting, job->memory, memory, link);
    job->in_the_way = NULL;
    if (job->client->turn.stalled == &job->stalled)
        job->client->turn.stalled = NULL;
}

static void remove_run(struct hgd_async_job *job)
{
    struct hgd_shared_mapping *shared = HGD_CONTAINER(job, struct hgd_shared_mapping, removal);
    unplace(shared->memory, shared->range);
}

static void remove_done(struct hgd_async_job *job)
{
    struct hgd_shared_mapping *shared = HGD_CONTAINER(job, struct hgd_shared_mapping, removal);
    hgd_ranges_remove(&mapped, &shared->range);
    if (shared->unmap_request)
        hgd_worker_respond_status(shared->unmap_request, hipSuccess);
    memory_unref(shared->memory);
    for (struct memory *memory; (memory = SLIST_FIRST(&shared->waiting));) {
        stop_waiting(STAILQ_FIRST(&memory->jobs));
        start_next_job(memory);
    }
    free(shared);
}

/* Responds to `request`, unless that is 0, once the mapping is gone or is left to others; or at
 * once, if that may be slow. */
static void shared_mapping_unref(struct hgd_shared_mapping *shared,
                                 const struct hgd_worker_client *client, uint64_t request)
{
    bool is_last = --shared->n_refs == 0;
    if (request && (!is_last || leaves_slowly(shared->memory))) {
        hgd_worker_respond_status(request, hipSuccess);
        request = 0;
    }
    if (!is_last)
        return;
    LIST_REMOVE(shared, link);
    shared->unmap_request = request;
    shared->removal = (struct hgd_async_job){ .run = remove_run,
                                              .done = remove_done,
                                              .lane = removal_lane(shared->memory, client),
                                              .n_garbage_bytes = shared->range.n_bytes };
    if (shared->memory->kind == PLACED)
        hgd_async_job_start(&shared->removal);
    else
        remove_done(&shared->removal);
}

static hipError_t give_mapping(struct hgd_worker_client *client, struct hgd_shared_mapping *shared)
{
    /* The last supervisor may have asked too. */
    struct hgd_mapping *mapping = hgd_mapping_find(client, shared->range.address);
    if (mapping && mapping->shared == shared)
        return hipSuccess;
    mapping = hgd_mapping_new(client, shared->range);
    if (!mapping)
        return hipErrorOutOfMemory;
    mapping->host = shared->memory->host;
    mapping->file = shared->memory->file;
    mapping->file_offset = shared->memory->offset;
    mapping->shared = shared;
    shared->n_refs++;
    return hipSuccess;
}

/* Enters what the back end has mapped, with one reference. NULL if memory ran out. */
static struct hgd_shared_mapping *add_mapping(const struct map_job *job)
{
    struct memory *memory = job->memory;
    struct hgd_range range = job->range;
    struct hgd_shared_mapping *shared = malloc(sizeof *shared);
    if (shared)
        *shared = (struct hgd_shared_mapping){ .range = range, .memory = memory, .n_refs = 1 };
    if (!shared || hgd_ranges_add(&mapped, &shared->range) < 0) {
        free(shared);
        return NULL;
    }
    memory->n_refs++;
    LIST_INSERT_HEAD(&all_mappings, shared, link);
    share(memory, range, open_devices() & ~job->peers);
    return shared;
}

/* Only a sealed memfd is sure to have its pages, and never makes a reader wait for them. */
static bool always_has_pages(int fd)
{
    struct statfs system;
    int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 && seals & F_SEAL_SHRINK && fstatfs(fd, &system) == 0 &&
           system.f_type == TMPFS_MAGIC;
}

static hipError_t create(struct map_job *job)
{
    struct memory *memory = job->memory;
    struct hgd_backend_device *dev = memory->device->handle;
    if (!job->is_new && job->fd < 0)
        return hipErrorInvalidValue;
    if (memory->kind == PLACED && !job->is_new)
        return hgd_backend->memory_import(dev, job->fd, memory->n_bytes, &memory->placed);
    uint64_t n_free;
    if (job->n_headroom_bytes > 0 && !hgd_backend->free_bytes(dev, &n_free) &&
        n_free < memory->n_bytes + job->n_headroom_bytes)
        return hipErrorOutOfMemory;
    if (memory->kind == PLACED)
        return hgd_backend->memory_create(dev, memory->n_bytes, &memory->placed, &job->fd);
    if (memory->kind == PLAIN)
        return hgd_backend->plain_alloc(dev, memory->n_bytes, &memory->address);

    int protection = hgd_fd_protection(job->fd);
    bool is_safe_to_touch = protection & PROT_WRITE && always_has_pages(job->fd);
    if (memory->file < 0 && !is_safe_to_touch &&
        (memory->file = fcntl(job->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return hipErrorOutOfMemory;
    if (!memory->host) {
        void *host = mmap(hgd_pointer(job->range.address), memory->n_bytes, protection, MAP_SHARED,
                          job->fd, (off_t)job->offset);
        if (host == MAP_FAILED)
            return hipErrorOutOfMemory;
        memory->host = host;
        memory->offset = job->offset;
    }
    return hgd_backend->host_register(dev, memory->host, memory->n_bytes, protection & PROT_WRITE,
                                      &memory->address);
}

static void job_run(struct hgd_async_job *async)
{
    struct map_job *job = (struct map_job *)async;
    struct memory *memory = job->memory;
    job->err = hipSuccess;
    if (!memory->exists) {
        job->err = create(job);
        memory->exists = !job->err;
    }
    uint64_t n_free;
    job->cannot_fit = job->err == hipErrorOutOfMemory && leaves_slowly(memory) &&
                      !hgd_memory_count_free(memory->device, &n_free) &&
                      n_free < memory->n_bytes + job->n_headroom_bytes;
    if (job->err || job->needs_turn)
        return;
    if (memory->kind != PLACED)
        job->range.address = memory->address;
    else if (job->range.address)
        job->err = hgd_backend->memory_map(memory->device->handle, memory->placed,
                                           job->range.address, job->range.n_bytes);
    else if (job->is_new && hgd_backend->memory_clear)
        job->err =
            hgd_backend->memory_clear(memory->device->handle, memory->placed, memory->n_bytes);
    if (!job->err && job->range.address)
        share(memory, job->range, job->peers);
}

static void finish_job(struct map_job *job, hipError_t err)
{
    struct memory *memory = job->memory;
    uint64_t peers = open_devices() & ~(UINT64_C(1) << memory->device->ordinal);
    if (!err && memory->kind == PLACED && job->range.address && (!job->is_new || peers))
        hgd_turn_await_mapping(job->client);
    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.id = job->request;
    response.error = err;
    response.address = job->range.address;
    hgd_worker_respond(&response, !err && job->is_new && memory->kind == PLACED ? job->fd : -1);
    if (job->fd >= 0)
        close(job->fd);
    STAILQ_REMOVE_HEAD(&memory->jobs, link);
    memory->n_refs--;
    hgd_worker_client_unref(job->client);
    free(job);
}

/* A mapping that has some of these addresses; one that is being unmapped, if there is such a one.
 */
static struct hgd_shared_mapping *find_in_the_way(struct hgd_range range)
{
    struct hgd_shared_mapping *found = NULL;
    for (uint64_t at = range.address; at && (!found || found->n_refs > 0);) {
        struct hgd_range *next = hgd_ranges_next(&mapped, at);
        if (!next || next->address >= range.address + range.n_bytes)
            break;
        found = (struct hgd_shared_mapping *)next;
        at = next->address + next->n_bytes;
    }
    return found;
}

static void end_job(struct map_job *job, hipError_t err)
{
    struct memory *memory = job->memory;
    memory->n_refs++;
    finish_job(job, err);
    start_next_job(memory);
    memory_unref(memory);
}

static void refuse_waiting(struct hgd_stalled_request *stalled)
{
    struct map_job *job = HGD_CONTAINER(stalled, struct map_job, stalled);
    stop_waiting(job);
    end_job(job, hipErrorNotReady);
}

/* A client that is still arriving cannot be refused. */
static void wait_for_removal(struct map_job *job, struct hgd_shared_mapping *shared)
{
    SLIST_INSERT_HEAD(&shared->waiting, job->memory, link);
    job->in_the_way = shared;
    job->stalled.refuse = refuse_waiting;
    if (leaves_slowly(shared->memory) && job->client->reader.is_started)
        job->client->turn.stalled = &job->stalled;
}

/* Jobs that find their mapping made by another client need no call of the driver. */
static void start_next_job(struct memory *memory)
{
    memory->n_refs++;
    for (struct map_job *job = STAILQ_FIRST(&memory->jobs), *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        struct hgd_shared_mapping *shared = find_in_the_way(job->range);
        if (shared && shared->n_refs == 0) {
            wait_for_removal(job, shared);
            break;
        }
        if (!shared || job->is_new) {
            job->peers = open_devices();
            hgd_async_job_start(&job->async);
            break;
        }
        bool is_same = shared->memory == memory && shared->range.address == job->range.address;
        finish_job(job, is_same ? give_mapping(job->client, shared) : hipErrorInvalidValue);
    }
    memory_unref(memory);
}

struct turn_task {
    struct hgd_task task;
    struct map_job *job; /* NULL once that has gone on. */
};

static void go_on(struct turn_task *waiting, struct hgd_task *turn)
{
    waiting->job->turn = turn;
    hgd_async_job_start(&waiting->job->async);
    waiting->job = NULL;
}

static void start_turn(struct hgd_task *task)
{
    go_on((struct turn_task *)task, task);
}

/* Lost work is no reason to refuse memory. */
static void end_turn(struct hgd_task *task)
{
    struct turn_task *waiting = (struct turn_task *)task;
    if (waiting->job && task->client->skips_work && !task->client->has_ended)
        go_on(waiting, NULL);
    else if (waiting->job)
        end_job(waiting->job, hipErrorNotReady);
}

static void await_turn(struct map_job *job)
{
    static const struct hgd_task_type type = { .start = start_turn,
                                               .end = end_turn,
                                               .starts_in_turn = true };
    struct turn_task *waiting = hgd_task_new(job->client, &type, sizeof *waiting, 0);
    job->needs_turn = false;
    if (waiting) {
        waiting->task.device = job->memory->device;
        waiting->job = job;
    } else {
        end_job(job, hipErrorOutOfMemory);
    }
}

static void undo_run(struct hgd_async_job *async)
{
    struct map_job *job = (struct map_job *)async;
    unplace(job->memory, job->range);
}

static void undo_done(struct hgd_async_job *async)
{
    end_job((struct map_job *)async, hipErrorOutOfMemory);
}

static void end_mapping_job(struct map_job *job)
{
    struct hgd_shared_mapping *shared = add_mapping(job);
    if (!shared) {
        job->async.run = undo_run;
        job->async.done = undo_done;
        hgd_async_job_start(&job->async);
        return;
    }
    hipError_t err = give_mapping(job->client, shared);
    shared_mapping_unref(shared, job->client, 0);
    end_job(job, err);
}

static void job_done(struct hgd_async_job *async)
{
    struct map_job *job = (struct map_job *)async;
    struct memory *memory = job->memory;
    if (job->turn)
        hgd_task_end(job->turn);
    job->turn = NULL;
    if (job->err == hipErrorOutOfMemory && !job->has_retried && !job->cannot_fit) {
        /* Memory that was given back may still be on its way to the driver. */
        job->has_retried = true;
        hgd_async_job_start_last(async, memory->device);
    } else if (!job->err && job->needs_turn) {
        await_turn(job);
    } else if (!job->err && job->range.address) {
        end_mapping_job(job);
    } else {
        end_job(job, job->err);
    }
}

static struct memory *memory_new(struct hgd_device *device, const Hgd__Map *message)
{
    struct memory *memory = malloc(sizeof *memory);
    if (!memory)
        return NULL;
    enum kind device_kind = device->info.places_memory ? PLACED : PLAIN;
    *memory = (struct memory){
        .id = { message->memory, 1 },
        .kind = message->host ? HOST : device_kind,
        .device = device,
        .n_bytes = message->n_bytes,
        .n_refs = 1,
        .file = -1,
        .destruction = { .run = destroy_run,
                         .done = destroy_done,
                         .n_garbage_bytes = message->n_bytes },
    };
    STAILQ_INIT(&memory->jobs);
    if (hgd_ranges_add(&memories, &memory->id) == 0)
        return memory;
    free(memory);
    return NULL;
}

hipError_t hgd_memory_map(struct hgd_worker_client *client, const Hgd__WorkerRequest *request,
                          int fd)
{
    const Hgd__Map *message = request->map;
    struct hgd_device *device = hgd_worker_client_open_device(client, message->device);
    if (!device)
        return hipErrorInvalidDevice;
    struct memory *memory = memory_find(message->memory) ?: memory_new(device, message);
    struct map_job *job = memory ? malloc(sizeof *job) : NULL;
    if (!job)
        return hipErrorOutOfMemory;
    uint64_t lane = hgd_worker_client_lane(client, HGD_LANE_MEMORY);
    memory->destruction.lane = removal_lane(memory, client);
    *job = (struct map_job){ .async = { .run = job_run, .done = job_done, .lane = lane },
                             .client = hgd_worker_client_ref(client),
                             .memory = memory,
                             .range = { message->address, message->n_mapped_bytes },
                             .is_new = message->is_new,
                             .needs_turn = message->is_new && memory->kind == PLACED &&
                                           hgd_turns_are_needed(),
                             .fd = fd >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1,
                             .offset = message->offset,
                             .n_headroom_bytes = message->n_headroom_bytes,
                             .request = request->id };
    memory->n_refs++;
    STAILQ_INSERT_TAIL(&memory->jobs, job, link);
    if (STAILQ_FIRST(&memory->jobs) == job)
        start_next_job(memory);
    return hipSuccess;
}

static void revoke_mapping(struct hgd_worker_client *client, struct hgd_mapping *mapping,
                           uint64_t request)
{
    struct hgd_shared_mapping *shared = mapping->shared;
    hgd_mapping_free(client, mapping);
    shared_mapping_unref(shared, client, request);
}

static struct hgd_mapping *next_mapping(struct hgd_worker_client *client, uint64_t address,
                                        uint64_t end)
{
    struct hgd_mapping *mapping = (struct hgd_mapping *)hgd_ranges_next(&client->mappings, address);
    return mapping && mapping->shared && mapping->range.address < end ? mapping : NULL;
}

/* The last of them answers. The last supervisor may have had some of them removed. */
hipError_t hgd_memory_unmap(struct hgd_worker_client *client, const Hgd__WorkerRequest *request)
{
    uint64_t end = request->unmap + request->n_unmapped_bytes;
    struct hgd_mapping *mapping = next_mapping(client, request->unmap, end);
    if (!mapping)
        hgd_worker_respond_status(request->id, hipSuccess);
    for (struct hgd_mapping *next; mapping; mapping = next) {
        next = next_mapping(client, mapping->range.address + mapping->range.n_bytes, end);
        revoke_mapping(client, mapping, next ? 0 : request->id);
    }
    return hipSuccess;
}

void hgd_memory_unmap_all(struct hgd_worker_client *client)
{
    uint64_t address = 0;
    for (struct hgd_range *range; (range = hgd_ranges_next(&client->mappings, address));) {
        struct hgd_mapping *mapping = (struct hgd_mapping *)range;
        address = range->address + range->n_bytes;
        if (mapping->shared)
            revoke_mapping(client, mapping, 0);
    }
}
