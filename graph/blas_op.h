/* A call of the device's BLAS library, as an operation. Matrices are stored by columns, and sizes
 * and strides count elements. As with a kernel, the worker does not check its addresses, and a bad
 * one is a fault of its client's. */
#pragma once

#include <hip/library_types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Saved graphs hold the numbers of these three enumerations. */
enum hgd_blas_routine {
    HGD_BLAS_GEMM, /* C = alpha A B + beta C. With `k` of 0, A and B are not read. */
    /* Solves A X = alpha C, or X A = alpha C, in C's place. A is a triangle of order `k`. A batch
     * of these needs HGD_BLAS_ARRAYS. */
    HGD_BLAS_TRSM,
    HGD_BLAS_ROUTINE_COUNT
};

/* Each has a row in hgd_blas_types. A triangular solve takes only the first two. */
enum hgd_blas_precision {
    HGD_BLAS_F32,
    HGD_BLAS_F64,
    HGD_BLAS_F16,
    HGD_BLAS_F16_IN_F32,
    HGD_BLAS_F16_TO_F32,
    HGD_BLAS_BF16_IN_F32,
    HGD_BLAS_BF16_TO_F32,
    HGD_BLAS_PRECISION_COUNT
};

enum hgd_blas_flag {
    HGD_BLAS_TRANSPOSE_A = 1,
    HGD_BLAS_TRANSPOSE_B = 2,
    HGD_BLAS_ARRAYS = 4,         /* Each address is that of an array of `count` addresses. */
    HGD_BLAS_DEVICE_SCALARS = 8, /* Alpha and beta are addresses. */
    HGD_BLAS_RIGHT = 16,         /* These three describe the triangle. */
    HGD_BLAS_UPPER = 32,
    HGD_BLAS_UNIT_DIAGONAL = 64,
    HGD_BLAS_ALL_FLAGS = 127
};

enum hgd_blas_operand {
    HGD_BLAS_A,
    HGD_BLAS_B,
    HGD_BLAS_C,
    HGD_BLAS_OPERAND_COUNT
};

/* It has no padding, and is packed so that it makes other operations hardly any larger. */
struct hgd_blas_op {
    uint64_t address[HGD_BLAS_OPERAND_COUNT];
    int64_t stride[HGD_BLAS_OPERAND_COUNT]; /* From one matrix of the batch to the next. */
    uint64_t alpha, beta;                   /* The low bytes hold a value of the compute type. */
    int32_t ld[HGD_BLAS_OPERAND_COUNT];     /* From one column to the next. */
    int32_t m, n, k, count;                 /* C has m rows and n columns. Only `k` may be 0. */
    uint8_t routine, precision;
    uint16_t flags;
};

struct hgd_blas_types {
    hipDataType input, output, compute;
};

extern const struct hgd_blas_types hgd_blas_types[HGD_BLAS_PRECISION_COUNT];

size_t hgd_blas_type_size(hipDataType type);
hipDataType hgd_blas_op_type(const struct hgd_blas_op *op, enum hgd_blas_operand operand);
/* As it is stored. */
int32_t hgd_blas_op_n_rows(const struct hgd_blas_op *op, enum hgd_blas_operand operand);
/* The address of one matrix of a batch without HGD_BLAS_ARRAYS. */
uint64_t hgd_blas_op_matrix(const struct hgd_blas_op *op, enum hgd_blas_operand operand,
                            int32_t index);

/* The rest of the functions need this first. */
bool hgd_blas_op_is_valid(const struct hgd_blas_op *op);

/* Whether `accepts` all memory that the operation names, which excludes what its arrays lead to.
 * A batch is offered whole, and if that is refused, matrix by matrix. */
bool hgd_blas_op_each_range(const struct hgd_blas_op *op,
                            bool (*accepts)(uint64_t address, uint64_t n_bytes, void *context),
                            void *context);

#define HGD_BLAS_LABEL_BYTES 80
/* For drawings: "gemm 8 x 4 x 2, batch of 1". */
void hgd_blas_op_label(const struct hgd_blas_op *op, char label[static HGD_BLAS_LABEL_BYTES]);
