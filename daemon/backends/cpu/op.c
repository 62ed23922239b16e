#include "daemon/backends/cpu/op.h"

#include "common/util.h"
#include "daemon/backends/cpu/blas.h"
#include "daemon/backends/cpu/device.h"
#include "daemon/backends/cpu/fault.h"
#include "daemon/backends/cpu/launch.h"
#include "daemon/backends/cpu/thread_pool.h"
#include "graph/strided.h"

#define CHEAP_BYTES (16 * HGD_KIB)
#define CHEAP_ROWS 64
#define PIECE_BYTES (256 * HGD_KIB)

/* A copy or a fill, seen as its rows laid end to end and cut into pieces. */
struct transfer {
    struct hgd_cpu_job job;
    const struct hgd_op *op;
    uint64_t n_bytes;
};

static void transfer_bytes(const struct transfer *transfer, uint64_t offset, uint64_t n_bytes)
{
    bool copies = transfer->op->kind == HGD_OP_COPY;
    hgd_cpu_current_work =
        (struct hgd_cpu_current_work){ transfer->job.device, copies ? "a copy" : "a fill" };
    if (copies)
        hgd_copy_run(&transfer->op->copy, offset, offset + n_bytes);
    else
        hgd_fill_run(&transfer->op->fill, offset, offset + n_bytes);
    hgd_cpu_current_work = (struct hgd_cpu_current_work){ 0 };
}

static uint64_t count_pieces(const struct transfer *transfer)
{
    return (transfer->n_bytes + PIECE_BYTES - 1) / PIECE_BYTES;
}

static void work(struct hgd_cpu_job *job)
{
    const struct transfer *transfer = (struct transfer *)job;
    for (int64_t n_left; (n_left = job->n_left--) > 0;) {
        uint64_t offset = (count_pieces(transfer) - (uint64_t)n_left) * PIECE_BYTES;
        transfer_bytes(transfer, offset, HGD_MIN(transfer->n_bytes - offset, PIECE_BYTES));
        if (!hgd_cpu_job_keeps_thread(job))
            break;
    }
}

/* Such a copy has no defined result, but in one piece it gives the one that people expect. */
static bool overlaps(const struct hgd_op *op)
{
    struct hgd_copy_op first_row = op->copy;
    first_row.height = first_row.depth = 1;
    return op->kind == HGD_OP_COPY && hgd_copy_overlaps(&first_row);
}

static void run_transfer(struct hgd_backend_device *device, const struct hgd_op *op)
{
    struct hgd_copy_op shape = hgd_op_shape(op);
    struct transfer transfer = { .op = op, .n_bytes = hgd_copy_volume(&shape) };
    transfer.job = (struct hgd_cpu_job){ .work = work,
                                         .device = device,
                                         .n_left = (int64_t)count_pieces(&transfer) };
    if (transfer.n_bytes <= 2 * PIECE_BYTES || overlaps(op))
        transfer_bytes(&transfer, 0, transfer.n_bytes);
    else
        hgd_cpu_job_run(&transfer.job, true);
}

static bool is_small_transfer(const struct hgd_op *op)
{
    struct hgd_copy_op shape = hgd_op_shape(op);
    return hgd_copy_volume(&shape) <= HGD_MIN(CHEAP_BYTES, CHEAP_ROWS * shape.width);
}

static void run_kernel(struct hgd_backend_device *device, const struct hgd_op *op)
{
    hgd_cpu_launch_run(device, &op->kernel);
}

static hipError_t check_kernel(const struct hgd_op *op)
{
    return hgd_cpu_launch_check(&op->kernel);
}

static void run_nothing(struct hgd_backend_device *device, const struct hgd_op *op)
{
    (void)device, (void)op;
}

static const struct {
    void (*run)(struct hgd_backend_device *device, const struct hgd_op *op);
    /* These two are optional. */
    hipError_t (*check)(const struct hgd_op *op);
    bool (*is_cheap)(const struct hgd_op *op);
} kinds[HGD_OP_KIND_COUNT] = {
    [HGD_OP_EMPTY] = { .run = run_nothing },
    [HGD_OP_KERNEL] = { .run = run_kernel, .check = check_kernel },
    [HGD_OP_COPY] = { .run = run_transfer, .is_cheap = is_small_transfer },
    [HGD_OP_FILL] = { .run = run_transfer, .is_cheap = is_small_transfer },
    [HGD_OP_BLAS] = { .run = hgd_cpu_blas_run, .check = hgd_cpu_blas_check },
};

hipError_t hgd_cpu_op_check(const struct hgd_op *op)
{
    if (!kinds[op->kind].run)
        return hipErrorNotSupported;
    return kinds[op->kind].check ? kinds[op->kind].check(op) : hipSuccess;
}

bool hgd_cpu_op_is_cheap(const struct hgd_op *op)
{
    return kinds[op->kind].is_cheap && kinds[op->kind].is_cheap(op) && !hgd_op_may_fault(op);
}

void hgd_cpu_op_run(struct hgd_backend_device *device, const struct hgd_op *op,
                    _Atomic uint64_t *n_ended)
{
    kinds[op->kind].run(device, op);
    if (hgd_cpu_options->counts_kernels) /* No data is passed with this. */
        atomic_fetch_add_explicit(n_ended, 1, memory_order_relaxed);
}
