#include "daemon/backends/cpu/openblas.h"

#include "common/util.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>

/* It has a buffer for at least this many callers at once. */
#define MAX_CALLERS 50

/* The numbers of the CBLAS standard. */
enum {
    COLUMN_MAJOR = 102,
    NO_TRANSPOSE = 111,
    TRANSPOSE = 112,
    UPPER = 121,
    LOWER = 122,
    NON_UNIT = 131,
    UNIT = 132,
    LEFT = 141,
    RIGHT = 142,
};

#define GEMM(name, real)                                                                           \
    void (*(name))(int, int, int, int, int, int, real, const void *, int, const void *, int, real, \
                   void *, int)
#define TRSM(name, real)                                                                           \
    void (*(name))(int, int, int, int, int, int, int, real, const void *, int, void *, int)

static GEMM(cblas_sgemm, float);
static GEMM(cblas_dgemm, double);
static TRSM(cblas_strsm, float);
static TRSM(cblas_dtrsm, double);
static int (*openblas_get_parallel)(void);

static struct hgd_reason failure;
static sem_t callers;

void hgd_openblas_open(void)
{
    setenv("OPENBLAS_NUM_THREADS", "1", true);
    setenv("OMP_NUM_THREADS", "1", true);
    void *library = dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_LOCAL);
#define FIND(name) ((name) = (__typeof__(name))dlsym(library, #name))
    if (library && FIND(cblas_sgemm) && FIND(cblas_dgemm) && FIND(cblas_strsm) &&
        FIND(cblas_dtrsm) && FIND(openblas_get_parallel))
        /* A build without threads may have no locks either. */
        sem_init(&callers, 0, openblas_get_parallel() ? MAX_CALLERS : 1);
    else
        (void)hgd_fail(&failure, hipErrorSharedObjectInitFailed,
                       "BLAS on the CPU device needs OpenBLAS on the daemon's machine: %s",
                       dlerror());
}

hipError_t hgd_openblas_status(struct hgd_reason *why)
{
    if (why)
        *why = failure;
    return *failure.text ? hipErrorSharedObjectInitFailed : hipSuccess;
}

void hgd_openblas_run(const struct hgd_blas_op *op, double alpha, double beta)
{
    const void *a = hgd_pointer(op->address[HGD_BLAS_A]);
    const void *b = hgd_pointer(op->address[HGD_BLAS_B]);
    void *c = hgd_pointer(op->address[HGD_BLAS_C]);
    int lda = op->ld[HGD_BLAS_A], ldb = op->ld[HGD_BLAS_B], ldc = op->ld[HGD_BLAS_C];
    int of_a = op->flags & HGD_BLAS_TRANSPOSE_A ? TRANSPOSE : NO_TRANSPOSE;
    int of_b = op->flags & HGD_BLAS_TRANSPOSE_B ? TRANSPOSE : NO_TRANSPOSE;
    int side = op->flags & HGD_BLAS_RIGHT ? RIGHT : LEFT;
    int half = op->flags & HGD_BLAS_UPPER ? UPPER : LOWER;
    int diagonal = op->flags & HGD_BLAS_UNIT_DIAGONAL ? UNIT : NON_UNIT;
    bool is_double = op->precision == HGD_BLAS_F64;

    while (sem_wait(&callers) != 0)
        continue;
    if (op->routine == HGD_BLAS_GEMM && is_double)
        cblas_dgemm(COLUMN_MAJOR, of_a, of_b, op->m, op->n, op->k, alpha, a, lda, b, ldb, beta, c,
                    ldc);
    else if (op->routine == HGD_BLAS_GEMM)
        cblas_sgemm(COLUMN_MAJOR, of_a, of_b, op->m, op->n, op->k, (float)alpha, a, lda, b, ldb,
                    (float)beta, c, ldc);
    else if (is_double)
        cblas_dtrsm(COLUMN_MAJOR, side, half, of_a, diagonal, op->m, op->n, alpha, a, lda, c, ldc);
    else
        cblas_strsm(COLUMN_MAJOR, side, half, of_a, diagonal, op->m, op->n, (float)alpha, a, lda, c,
                    ldc);
    sem_post(&callers);
}
