#include "graph/blas_op.h"

#include "common/util.h"

#include <stdio.h>

const struct hgd_blas_types hgd_blas_types[HGD_BLAS_PRECISION_COUNT] = {
    [HGD_BLAS_F32] = { HIP_R_32F, HIP_R_32F, HIP_R_32F },
    [HGD_BLAS_F64] = { HIP_R_64F, HIP_R_64F, HIP_R_64F },
    [HGD_BLAS_F16] = { HIP_R_16F, HIP_R_16F, HIP_R_16F },
    [HGD_BLAS_F16_IN_F32] = { HIP_R_16F, HIP_R_16F, HIP_R_32F },
    [HGD_BLAS_F16_TO_F32] = { HIP_R_16F, HIP_R_32F, HIP_R_32F },
    [HGD_BLAS_BF16_IN_F32] = { HIP_R_16BF, HIP_R_16BF, HIP_R_32F },
    [HGD_BLAS_BF16_TO_F32] = { HIP_R_16BF, HIP_R_32F, HIP_R_32F },
};

size_t hgd_blas_type_size(hipDataType type)
{
    if (type == HIP_R_64F)
        return sizeof(double);
    return type == HIP_R_32F ? sizeof(float) : sizeof(uint16_t);
}

hipDataType hgd_blas_op_type(const struct hgd_blas_op *op, enum hgd_blas_operand operand)
{
    const struct hgd_blas_types *types = &hgd_blas_types[op->precision];
    return operand == HGD_BLAS_C ? types->output : types->input;
}

static int32_t length(const struct hgd_blas_op *op, enum hgd_blas_operand operand, bool of_column)
{
    if (operand == HGD_BLAS_C)
        return of_column ? op->m : op->n;
    if (op->routine == HGD_BLAS_TRSM)
        return operand == HGD_BLAS_A ? op->k : 0;
    if (operand == HGD_BLAS_A)
        return of_column == !(op->flags & HGD_BLAS_TRANSPOSE_A) ? op->m : op->k;
    return of_column == !(op->flags & HGD_BLAS_TRANSPOSE_B) ? op->k : op->n;
}

int32_t hgd_blas_op_n_rows(const struct hgd_blas_op *op, enum hgd_blas_operand operand)
{
    return length(op, operand, true);
}

static size_t element_size(const struct hgd_blas_op *op, enum hgd_blas_operand operand)
{
    return hgd_blas_type_size(hgd_blas_op_type(op, operand));
}

uint64_t hgd_blas_op_matrix(const struct hgd_blas_op *op, enum hgd_blas_operand operand,
                            int32_t index)
{
    return op->address[operand] +
           (uint64_t)op->stride[operand] * (uint64_t)index * element_size(op, operand);
}

static size_t scalar_size(const struct hgd_blas_op *op)
{
    return hgd_blas_type_size(hgd_blas_types[op->precision].compute);
}

static bool is_valid_solve(const struct hgd_blas_op *op)
{
    return op->precision <= HGD_BLAS_F64 && op->k == (op->flags & HGD_BLAS_RIGHT ? op->n : op->m) &&
           (op->count == 1 || op->flags & HGD_BLAS_ARRAYS);
}

bool hgd_blas_op_is_valid(const struct hgd_blas_op *op)
{
    if (op->routine >= HGD_BLAS_ROUTINE_COUNT || op->precision >= HGD_BLAS_PRECISION_COUNT ||
        op->flags > HGD_BLAS_ALL_FLAGS || op->m < 1 || op->n < 1 || op->k < 0 || op->count < 1)
        return false;
    for (enum hgd_blas_operand i = 0; i < HGD_BLAS_OPERAND_COUNT; i++) {
        size_t alignment = op->flags & HGD_BLAS_ARRAYS ? sizeof(uint64_t) : element_size(op, i);
        if (op->ld[i] < HGD_MAX(hgd_blas_op_n_rows(op, i), 1) || op->address[i] % alignment != 0)
            return false;
    }
    if (op->flags & HGD_BLAS_DEVICE_SCALARS && (op->alpha | op->beta) % scalar_size(op) != 0)
        return false;
    return op->routine != HGD_BLAS_TRSM || is_valid_solve(op);
}

static bool each_matrix(const struct hgd_blas_op *op, enum hgd_blas_operand operand,
                        bool (*accepts)(uint64_t, uint64_t, void *), void *context)
{
    uint64_t n_rows = (uint64_t)length(op, operand, true);
    uint64_t n_columns = (uint64_t)length(op, operand, false);
    if (n_rows == 0 || n_columns == 0)
        return true;
    if (op->flags & HGD_BLAS_ARRAYS)
        return accepts(op->address[operand], (uint64_t)op->count * sizeof(uint64_t), context);

    /* Nothing real comes near this, and below it nothing wraps around. */
    const __int128 limit = INT64_MAX / 2;
    __int128 size = element_size(op, operand);
    __int128 n_bytes = size * ((n_columns - 1) * (uint64_t)op->ld[operand] + n_rows);
    __int128 reach = size * op->stride[operand] * (op->count - 1);
    __int128 n_whole_bytes = n_bytes + (reach < 0 ? -reach : reach);
    if (n_whole_bytes > limit)
        return false;
    uint64_t lowest = hgd_blas_op_matrix(op, operand, reach < 0 ? op->count - 1 : 0);
    if (accepts(lowest, (uint64_t)n_whole_bytes, context))
        return true;
    for (int32_t i = 0; i < op->count; i++)
        if (!accepts(hgd_blas_op_matrix(op, operand, i), (uint64_t)n_bytes, context))
            return false;
    return true;
}

bool hgd_blas_op_each_range(const struct hgd_blas_op *op,
                            bool (*accepts)(uint64_t address, uint64_t n_bytes, void *context),
                            void *context)
{
    for (enum hgd_blas_operand i = 0; i < HGD_BLAS_OPERAND_COUNT; i++)
        if (!each_matrix(op, i, accepts, context))
            return false;
    return !(op->flags & HGD_BLAS_DEVICE_SCALARS) ||
           (accepts(op->alpha, scalar_size(op), context) &&
            (op->routine == HGD_BLAS_TRSM || accepts(op->beta, scalar_size(op), context)));
}

void hgd_blas_op_label(const struct hgd_blas_op *op, char label[static HGD_BLAS_LABEL_BYTES])
{
    snprintf(label, HGD_BLAS_LABEL_BYTES, "%s %d x %d x %d, batch of %d",
             op->routine == HGD_BLAS_GEMM ? "gemm" : "trsm", op->m, op->n, op->k, op->count);
}
