/* A product or a solve as the program has asked for it, with nothing checked yet. */
#pragma once

#include "libs/hipblas/handle.h"

struct hgd_blas_matrix {
    const void *address;
    int64_t ld, stride;
};

struct hgd_blas_request {
    enum hgd_blas_routine routine;
    enum hgd_blas_precision precision;
    unsigned flags;
    int64_t m, n, k, count;
    const void *alpha, *beta;
    struct hgd_blas_matrix matrices[HGD_BLAS_OPERAND_COUNT];
};

/* Adds `flag` if the operation transposes. False if it is none. */
bool hgd_blas_read_transpose(hipblasOperation_t operation, unsigned flag, unsigned *flags);
/* Checks it in rocBLAS's order, and queues what there is to do. */
hipblasStatus_t hgd_blas_request_run(const struct hgd_blas_handle *handle,
                                     const struct hgd_blas_request *request);
