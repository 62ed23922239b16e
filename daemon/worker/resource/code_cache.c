#include "daemon/worker/resource/code_cache.h"

#include "common/code/container.h"
#include "common/code/variable_bytes.h"
#include "daemon/worker/core/dispatcher.h"
#include "proto/code_file.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_UNUSED 64
#define MAX_UNUSED_BYTES (256 * HGD_MIB)

/* What can be found. Among the unused, the one used longest ago comes first. */
static TAILQ_HEAD(, hgd_code) known = TAILQ_HEAD_INITIALIZER(known);
static size_t n_unused, n_unused_bytes;

static void free_run(struct hgd_async_job *job)
{
    struct hgd_code *code = (struct hgd_code *)job;
    hgd_image_free(code->image);
    free(code->binary);
    free(code->received);
    if (code->fd >= 0)
        close(code->fd);
}

static void free_done(struct hgd_async_job *job)
{
    free(job);
}

static void start_freeing(struct hgd_async_job *job)
{
    *job = (struct hgd_async_job){ .run = free_run, .done = free_done, .lane = job->lane };
    hgd_async_job_start(job);
}

static void unload_run(struct hgd_async_job *job)
{
    struct hgd_code *code = (struct hgd_code *)job;
    hgd_backend->module_unload(code->device->handle, code->module);
}

static void discard(struct hgd_code *code)
{
    code->job = (struct hgd_async_job){ .run = unload_run,
                                        .done = start_freeing,
                                        .lane = hgd_lane(0, HGD_LANE_CLEANUP) };
    if (code->module)
        hgd_async_job_start_exclusive(&code->job, code->device, false);
    else
        start_freeing(&code->job);
}

static void leave_unused(const struct hgd_code *code)
{
    n_unused--;
    n_unused_bytes -= code->image->n_bytes;
}

void hgd_code_unref(struct hgd_code *code)
{
    if (--code->n_refs > 0)
        return;
    if (!code->is_ready) {
        discard(code);
        return;
    }
    n_unused++;
    n_unused_bytes += code->image->n_bytes;
    TAILQ_REMOVE(&known, code, link);
    TAILQ_INSERT_TAIL(&known, code, link);

    for (struct hgd_code *old = TAILQ_FIRST(&known), *next;
         old && (n_unused > MAX_UNUSED || n_unused_bytes > MAX_UNUSED_BYTES); old = next) {
        next = TAILQ_NEXT(old, link);
        if (old->n_refs == 0) {
            leave_unused(old);
            TAILQ_REMOVE(&known, old, link);
            discard(old);
        }
    }
}

struct hgd_code *hgd_code_cache_find(struct hgd_device *device, const uint8_t *hash)
{
    struct hgd_code *code;
    TAILQ_FOREACH(code, &known, link) {
        if (code->device == device && memcmp(code->hash, hash, sizeof code->hash) == 0) {
            if (code->n_refs++ == 0)
                leave_unused(code);
            return code;
        }
    }
    return NULL;
}

static void finish(struct hgd_async_job *job)
{
    struct hgd_code *code = (struct hgd_code *)job;
    code->is_ready = !code->err;
    hgd_charge_refund(&code->charge);
    if (code->err)
        TAILQ_REMOVE(&known, code, link);

    hipError_t err = code->err;
    for (struct hgd_code_waiter *waiter; (waiter = STAILQ_FIRST(&code->waiters));) {
        STAILQ_REMOVE_HEAD(&code->waiters, link);
        waiter->done(waiter, err, &code->why);
        if (err == hipErrorInvalidSource)
            err = hipErrorNotFound;
    }
    hgd_code_unref(code);
}

static void load_run(struct hgd_async_job *job)
{
    struct hgd_code *code = (struct hgd_code *)job;
    code->err = hgd_backend->module_load(code->device->handle, code->image, code->binary,
                                         &code->module, &code->why);
    if (code->err)
        code->module = NULL;
}

/* Room was refused to one client. Another that waits may yet get it. */
static void pass_to_next_waiter(struct hgd_code *code)
{
    struct hgd_code_waiter *waiter;
    STAILQ_FOREACH(waiter, &code->waiters, link)
        if (waiter->lane == code->job.lane)
            break;
    if (!waiter)
        return;
    hgd_code_stop_waiting(code, waiter);
    waiter->done(waiter, code->err, &code->why);
    if (!STAILQ_EMPTY(&code->waiters))
        code->job.need = (struct hgd_room_need){ 0 };
}

static void load_done(struct hgd_async_job *job)
{
    struct hgd_code *code = (struct hgd_code *)job;
    if (code->err == hipErrorOutOfMemory && job->need.is_refused)
        pass_to_next_waiter(code);
    if (!hgd_async_job_retry_with_room(job, code->device, code->err))
        finish(job);
}

static bool has_state(const struct hgd_code *code)
{
    bool uses_heap = false;
    for (size_t i = 0; i < code->image->n_kernels; i++)
        uses_heap |= code->image->kernels[i].uses_heap;
    return uses_heap || code->image->has_variables ||
           code->n_variable_bytes > HGD_FREE_VARIABLE_BYTES;
}

static hipError_t open_received(struct hgd_code *code)
{
    hipError_t err = hgd_image_open(code->received, code->n_received,
                                    code->device->info.props.gcnArchName, &code->image, &code->why);
    free(code->received);
    code->received = NULL;
    return err;
}

static hipError_t read_file(struct hgd_code *code)
{
    struct iovec object;
    struct iovec binary;
    if (!hgd_code_file_read(code->fd, &object, &binary))
        return hgd_fail(&code->why, hipErrorOutOfMemory, "there is no memory to read its code");
    code->received = object.iov_base;
    code->n_received = object.iov_len;
    code->binary = binary.iov_base;
    code->n_binary_bytes = binary.iov_len;
    return hipSuccess;
}

static void compile_run(struct hgd_async_job *job)
{
    struct hgd_code *code = (struct hgd_code *)job;
    if (code->fd >= 0 && (code->err = read_file(code)))
        return;
    uint8_t hash[HGD_HASH_BYTES];
    crypto_generichash(hash, sizeof hash, code->received, code->n_received, NULL, 0);
    code->err =
        memcmp(hash, code->hash, sizeof hash) == 0
            ? open_received(code)
            : hgd_fail(&code->why, hipErrorInvalidSource, "the code does not match its hash");
    if (!code->err && hgd_backend->compile)
        code->err = hgd_backend->compile(code->device->handle, code->image, &code->binary,
                                         &code->n_binary_bytes, &code->why);
    if (code->err)
        return;
    code->n_variable_bytes = code->binary
                                 ? hgd_variable_bytes(code->binary, code->n_binary_bytes)
                                 : hgd_variable_bytes(code->image->bytes, code->image->n_bytes);
    /* A client's file serves the next worker too, if it has just what this one would write. */
    if (code->fd >= 0 &&
        (has_state(code) || code->binary || code->image->n_bytes != code->n_received)) {
        close(code->fd);
        code->fd = -1;
    }
    if (code->fd < 0 && !has_state(code))
        code->fd = hgd_code_file_write((struct iovec){ code->image->bytes, code->image->n_bytes },
                                       (struct iovec){ code->binary, code->n_binary_bytes });
}

static void read_run(struct hgd_async_job *job)
{
    struct hgd_code *code = (struct hgd_code *)job;
    code->err = read_file(code) ?: open_received(code);
}

static void prepare_done(struct hgd_async_job *job)
{
    struct hgd_code *code = (struct hgd_code *)job;
    if (code->err || code->fd < 0) {
        finish(job);
        return;
    }
    *job = (struct hgd_async_job){ .run = load_run, .done = load_done, .lane = job->lane };
    hgd_async_job_start_load(job, code->device, !STAILQ_EMPTY(&code->waiters));
}

/* Borrows the draft's file, if it has one. */
static struct hgd_code *start_preparing(const struct hgd_code *draft, const uint8_t *hash)
{
    struct hgd_code *code = malloc(sizeof *code);
    if (!code)
        return NULL;
    *code = *draft;
    if (draft->fd >= 0 && (code->fd = fcntl(draft->fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        free(code);
        return NULL;
    }
    code->job.done = prepare_done;
    code->n_refs = 2; /* The caller's and the job's. */
    memcpy(code->hash, hash, sizeof code->hash);
    STAILQ_INIT(&code->waiters);
    TAILQ_INSERT_TAIL(&known, code, link);
    hgd_async_job_start(&code->job);
    return code;
}

struct hgd_code *hgd_code_cache_add(struct hgd_device *device, const uint8_t *hash,
                                    struct hgd_sent_code *sent, struct hgd_charge charge,
                                    uint64_t lane)
{
    struct hgd_code draft = { .job = { .run = compile_run, .lane = lane },
                              .device = device,
                              .fd = sent->fd,
                              .received = sent->bytes,
                              .n_received = sent->n_bytes,
                              .charge = charge };
    struct hgd_code *code = start_preparing(&draft, hash);
    if (code)
        sent->bytes = NULL;
    return code;
}

struct hgd_code *hgd_code_cache_find_or_add_file(struct hgd_device *device, const uint8_t *hash,
                                                 int fd, uint64_t lane)
{
    struct hgd_code draft = { .job = { .run = read_run, .lane = lane },
                              .device = device,
                              .fd = fd };
    return hgd_code_cache_find(device, hash) ?: fd >= 0 ? start_preparing(&draft, hash) : NULL;
}

void hgd_code_await(struct hgd_code *code, struct hgd_code_waiter *waiter, uint64_t lane)
{
    STAILQ_INSERT_TAIL(&code->waiters, waiter, link);
    /* It may be waiting behind its sender's other code. */
    code->job.lane = waiter->lane = lane;
    hgd_thread_pool_move(&code->job.work, lane);
    hgd_async_job_set_awaited(&code->job, true);
}

void hgd_code_stop_waiting(struct hgd_code *code, struct hgd_code_waiter *waiter)
{
    STAILQ_REMOVE(&code->waiters, waiter, hgd_code_waiter, link);
    if (!STAILQ_EMPTY(&code->waiters))
        code->job.lane = STAILQ_FIRST(&code->waiters)->lane;
    hgd_async_job_set_awaited(&code->job, !STAILQ_EMPTY(&code->waiters));
}
