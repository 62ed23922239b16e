#include "daemon/backends/cpu/blas.h"

#include "common/util.h"
#include "daemon/backends/cpu/fault.h"
#include "daemon/backends/cpu/float16.h"
#include "daemon/backends/cpu/openblas.h"
#include "daemon/backends/cpu/thread_pool.h"

#include <stdlib.h>

/* The side of a tile of C, and how much of `k` is converted to float at a time. */
#define TILE 256
/* About what a core does in HGD_CPU_WORTH_HELP_NS. */
#define WORTH_HELP_PRODUCTS 1e6

struct call {
    struct hgd_cpu_job job;
    const struct hgd_blas_op *op;
    int32_t tile_m, tile_n;
    int64_t n_down, n_across;
};

hipError_t hgd_cpu_blas_check(const struct hgd_op *op)
{
    (void)op;
    return hgd_openblas_status(NULL);
}

static double read_scalar(const struct hgd_blas_op *op, const uint64_t *field)
{
    union {
        uint64_t bits;
        double f64;
        float f32;
        uint16_t f16;
    } given = { *field };
    const void *place = op->flags & HGD_BLAS_DEVICE_SCALARS ? hgd_pointer(*field) : &given;
    hipDataType type = hgd_blas_types[op->precision].compute;
    if (type != HIP_R_16F)
        return type == HIP_R_64F ? *(const double *)place : *(const float *)place;
    float value;
    hgd_float16_widen(&value, place, 1, type);
    return value;
}

static uint64_t matrix_of(const struct hgd_blas_op *op, enum hgd_blas_operand operand,
                          int32_t index)
{
    if (op->flags & HGD_BLAS_ARRAYS)
        return ((const uint64_t *)hgd_pointer(op->address[operand]))[index];
    return hgd_blas_op_matrix(op, operand, index);
}

/* Moves an operand's start, by rows and columns of the matrix as it enters the product. */
static void skip(struct hgd_blas_op *op, enum hgd_blas_operand operand, int64_t n_rows,
                 int64_t n_columns)
{
    bool is_transposed = (operand == HGD_BLAS_A && op->flags & HGD_BLAS_TRANSPOSE_A) ||
                         (operand == HGD_BLAS_B && op->flags & HGD_BLAS_TRANSPOSE_B);
    int64_t ld = op->ld[operand];
    int64_t n = is_transposed ? n_rows * ld + n_columns : n_columns * ld + n_rows;
    op->address[operand] += (uint64_t)n * hgd_blas_type_size(hgd_blas_op_type(op, operand));
}

/* As BLAS has it, a factor of 0 clears even what is not a number. */
static void scale(const struct hgd_blas_op *tile, double factor)
{
    void *c = hgd_pointer(tile->address[HGD_BLAS_C]);
    for (int64_t column = 0; column < tile->n && factor != 1; column++) {
        int64_t start = column * tile->ld[HGD_BLAS_C];
        for (int64_t i = start; i < start + tile->m; i++) {
            if (tile->precision == HGD_BLAS_F64)
                ((double *)c)[i] = factor == 0 ? 0 : factor * ((double *)c)[i];
            else
                ((float *)c)[i] = factor == 0 ? 0 : (float)factor * ((float *)c)[i];
        }
    }
}

/* Makes the operand of `wide` a copy of that of `tile`, in `room`. */
static void widen(const struct hgd_blas_op *tile, enum hgd_blas_operand operand, int64_t n_elements,
                  float *room, struct hgd_blas_op *wide)
{
    int32_t n_rows = hgd_blas_op_n_rows(tile, operand);
    const uint16_t *from = hgd_pointer(tile->address[operand]);
    for (int64_t column = 0; column < n_elements / n_rows; column++)
        hgd_float16_widen(room + column * n_rows, from + column * tile->ld[operand], (size_t)n_rows,
                          hgd_blas_op_type(tile, operand));
    wide->address[operand] = hgd_address(room);
    wide->ld[operand] = n_rows;
}

/* Sums in float, and rounds once. `room` holds three tiles. */
static void multiply_narrow(struct hgd_blas_op tile, double alpha, double beta, float *room)
{
    hipDataType output = hgd_blas_op_type(&tile, HGD_BLAS_C);
    int64_t m = tile.m, n = tile.n;
    struct hgd_blas_op wide = tile;
    wide.precision = HGD_BLAS_F32;
    if (output != HIP_R_32F)
        widen(&tile, HGD_BLAS_C, beta == 0 ? 0 : m * n, room, &wide);
    if (tile.k == 0)
        scale(&wide, beta);
    for (int32_t n_left = tile.k; n_left > 0; n_left -= tile.k) {
        wide.k = tile.k = HGD_MIN(n_left, TILE);
        widen(&tile, HGD_BLAS_A, m * tile.k, room + m * n, &wide);
        widen(&tile, HGD_BLAS_B, tile.k * n, room + m * n + m * tile.k, &wide);
        hgd_openblas_run(&wide, alpha, beta);
        beta = 1;
        skip(&tile, HGD_BLAS_A, 0, tile.k);
        skip(&tile, HGD_BLAS_B, tile.k, 0);
    }
    uint16_t *c = hgd_pointer(tile.address[HGD_BLAS_C]);
    for (int64_t column = 0; column < n && output != HIP_R_32F; column++)
        hgd_float16_narrow(c + column * tile.ld[HGD_BLAS_C], room + column * m, (size_t)m, output);
}

static void run_tile(const struct call *call, int64_t number, float *room)
{
    const struct hgd_blas_op *op = call->op;
    int64_t row = number % call->n_down * call->tile_m;
    int64_t column = number / call->n_down % call->n_across * call->tile_n;
    int32_t index = (int32_t)(number / call->n_down / call->n_across);
    bool multiplies = op->routine == HGD_BLAS_GEMM;
    double alpha = read_scalar(op, &op->alpha);
    double beta = multiplies ? read_scalar(op, &op->beta) : 0;

    struct hgd_blas_op tile = *op;
    tile.m = (int32_t)HGD_MIN(op->m - row, call->tile_m);
    tile.n = (int32_t)HGD_MIN(op->n - column, call->tile_n);
    tile.k = alpha == 0 ? 0 : op->k;
    tile.address[HGD_BLAS_C] = matrix_of(op, HGD_BLAS_C, index);
    skip(&tile, HGD_BLAS_C, row, column);
    if (tile.k > 0)
        tile.address[HGD_BLAS_A] = matrix_of(op, HGD_BLAS_A, index);
    if (tile.k > 0 && multiplies) {
        tile.address[HGD_BLAS_B] = matrix_of(op, HGD_BLAS_B, index);
        skip(&tile, HGD_BLAS_A, row, 0);
        skip(&tile, HGD_BLAS_B, 0, column);
    }

    if (room)
        multiply_narrow(tile, alpha, beta, room);
    else if (tile.k == 0)
        scale(&tile, beta);
    else
        hgd_openblas_run(&tile, alpha, beta);
}

static void work(struct hgd_cpu_job *job)
{
    const struct call *call = (struct call *)job;
    const struct hgd_blas_op *op = call->op;
    hgd_cpu_current_work = (struct hgd_cpu_current_work){ job->device, "a BLAS call" };
    size_t m = (size_t)call->tile_m, n = (size_t)call->tile_n, k = (size_t)HGD_MIN(op->k, TILE);
    float *room = NULL;
    if (op->precision > HGD_BLAS_F64 && !(room = malloc((m * n + (m + n) * k) * sizeof *room)))
        hgd_cpu_fault(hipErrorLaunchOutOfResources, "found no memory to work in");
    for (int64_t n_left; (n_left = job->n_left--) > 0;) {
        run_tile(call, n_left - 1, room);
        if (!hgd_cpu_job_keeps_thread(job))
            break;
    }
    free(room);
    hgd_cpu_current_work = (struct hgd_cpu_current_work){ 0 };
}

void hgd_cpu_blas_run(struct hgd_backend_device *device, const struct hgd_op *op)
{
    const struct hgd_blas_op *blas = &op->blas;
    /* The unknowns of a solve depend on each other along the side that has the triangle. */
    bool solves = blas->routine == HGD_BLAS_TRSM, is_right = blas->flags & HGD_BLAS_RIGHT;
    struct call call = { .job = { .work = work, .device = device },
                         .op = blas,
                         .tile_m = solves && !is_right ? blas->m : HGD_MIN(blas->m, TILE),
                         .tile_n = solves && is_right ? blas->n : HGD_MIN(blas->n, TILE) };
    call.n_down = (blas->m - 1) / call.tile_m + 1;
    call.n_across = (blas->n - 1) / call.tile_n + 1;
    int64_t n_tiles;
    if (__builtin_mul_overflow(call.n_down * call.n_across, blas->count, &n_tiles))
        n_tiles = INT64_MAX; /* No memory holds it, so it faults. */
    call.job.n_left = n_tiles;
    if (n_tiles == 1)
        work(&call.job);
    else
        hgd_cpu_job_run(&call.job,
                        (double)blas->m * blas->n * blas->k * blas->count > WORTH_HELP_PRODUCTS);
}
