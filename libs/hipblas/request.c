#include "libs/hipblas/request.h"

#include "common/log.h"
#include "common/util.h"

#include <string.h>

bool hgd_blas_read_transpose(hipblasOperation_t operation, unsigned flag, unsigned *flags)
{
    *flags |= operation == HIPBLAS_OP_N ? 0 : flag;
    return operation >= HIPBLAS_OP_N && operation <= HIPBLAS_OP_C;
}

static hipblasStatus_t read_shape(const struct hgd_blas_request *request, struct hgd_blas_op *op)
{
    const struct hgd_blas_matrix *of = request->matrices;
    const int64_t sizes[] = { request->m, request->n, request->k, request->count,
                              of[0].ld,   of[1].ld,   of[2].ld };
    int32_t *fields[] = { &op->m, &op->n, &op->k, &op->count, op->ld, op->ld + 1, op->ld + 2 };
    for (size_t i = 0; i < HGD_COUNT(sizes); i++) {
        if (sizes[i] < 0)
            return HIPBLAS_STATUS_INVALID_VALUE;
        if (sizes[i] > INT32_MAX) {
            hgd_log("a BLAS call with a size of 2^31 or more is not supported");
            return HIPBLAS_STATUS_NOT_SUPPORTED;
        }
        *fields[i] = (int32_t)sizes[i];
    }
    for (enum hgd_blas_operand i = 0; i < HGD_BLAS_OPERAND_COUNT; i++) {
        if (op->ld[i] < hgd_blas_op_n_rows(op, i))
            return HIPBLAS_STATUS_INVALID_VALUE;
        op->ld[i] = HGD_MAX(op->ld[i], 1);
        op->address[i] = hgd_address(of[i].address);
        op->stride[i] = of[i].stride;
    }
    return HIPBLAS_STATUS_SUCCESS;
}

/* Where a scalar is not needed, the program may give none. */
static bool read_scalars(const struct hgd_blas_request *request, struct hgd_blas_op *op)
{
    bool multiplies = op->routine == HGD_BLAS_GEMM;
    if ((multiplies && !request->beta) || (op->k > 0 && !request->alpha))
        return false;
    const void *alpha = request->alpha ?: request->beta, *beta = request->beta ?: alpha;
    if (!alpha)
        return false;
    if (op->flags & HGD_BLAS_DEVICE_SCALARS) {
        op->alpha = hgd_address(alpha);
        op->beta = hgd_address(beta);
        return true;
    }
    size_t n_bytes = hgd_blas_type_size(hgd_blas_types[op->precision].compute);
    memcpy(&op->alpha, alpha, n_bytes);
    memcpy(&op->beta, beta, n_bytes);
    /* With a factor of zero, whatever its sign, A and B are not read. */
    if (op->alpha << (65 - 8 * n_bytes) == 0) {
        op->beta = multiplies ? op->beta : 0;
        op->routine = HGD_BLAS_GEMM;
        op->k = 0;
    }
    return true;
}

hipblasStatus_t hgd_blas_request_run(const struct hgd_blas_handle *handle,
                                     const struct hgd_blas_request *request)
{
    struct hgd_blas_op op = { .routine = request->routine,
                              .precision = request->precision,
                              .flags = (uint16_t)request->flags };
    if (handle->pointer_mode == HIPBLAS_POINTER_MODE_DEVICE)
        op.flags |= HGD_BLAS_DEVICE_SCALARS;
    hipblasStatus_t status = read_shape(request, &op);
    if (status || op.m == 0 || op.n == 0 || op.count == 0)
        return status;
    if (!read_scalars(request, &op))
        return HIPBLAS_STATUS_INVALID_VALUE;
    /* A vendor's library may look at what it has no need of, so that stands for C. */
    for (enum hgd_blas_operand i = HGD_BLAS_A; i <= HGD_BLAS_B; i++) {
        if (op.k == 0 || (i == HGD_BLAS_B && op.routine == HGD_BLAS_TRSM)) {
            op.address[i] = op.address[HGD_BLAS_C];
            op.ld[i] = HGD_MAX(hgd_blas_op_n_rows(&op, i), 1);
        }
    }
    if (!op.address[HGD_BLAS_A] || !op.address[HGD_BLAS_B] || !op.address[HGD_BLAS_C])
        return HIPBLAS_STATUS_INVALID_VALUE;
    if (op.routine == HGD_BLAS_GEMM || op.flags & HGD_BLAS_ARRAYS)
        return hgd_blas_submit(handle, &op);

    struct hgd_blas_op one = op;
    one.count = 1;
    for (int32_t i = 0; i < op.count && !status; i++) {
        one.address[HGD_BLAS_A] = hgd_blas_op_matrix(&op, HGD_BLAS_A, i);
        one.address[HGD_BLAS_C] = hgd_blas_op_matrix(&op, HGD_BLAS_C, i);
        status = hgd_blas_submit(handle, &one);
    }
    return status;
}
