/* hipBLAS, against sums that are worked out here. Inputs are small whole numbers, so every type but
 * a 16-bit result holds the answer exactly. */
#include "include/hipgraph.h"
#include "tests/api/remote/support/server.h"
#include "tests/rig/rig.h"

#include <hipblas/hipblas.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define ck_blas(call, status)                                                                      \
    ck_assert_str_eq(hipblasStatusToString(call), "HIPBLAS_STATUS_" #status)
#define COUNT 3

static hipblasHandle_t handle;
static unsigned seed = 1;

static void begin(void)
{
    if (rig_backend_is("rocm"))
        rig_skip("on AMD's GPUs a program keeps ROCm's hipBLAS");
    ck_blas(hipblasCreate(&handle), SUCCESS);
}

static size_t size_of(hipDataType type)
{
    return type == HIP_R_64F ? 8 : type == HIP_R_32F ? 4 : 2;
}

union number {
    double f64;
    float f32;
    _Float16 f16;
    uint16_t halves[2];
};

static union number encode(hipDataType type, double value)
{
    if (type == HIP_R_64F)
        return (union number){ .f64 = value };
    if (type == HIP_R_16F)
        return (union number){ .f16 = (_Float16)value };
    union number single = { .f32 = (float)value };
    return type == HIP_R_32F ? single : (union number){ .halves = { single.halves[1] } };
}

static double decode(hipDataType type, union number number)
{
    if (type == HIP_R_16BF)
        return (union number){ .halves = { 0, number.halves[0] } }.f32;
    return type == HIP_R_64F ? number.f64 : type == HIP_R_32F ? number.f32 : (double)number.f16;
}

/* A batch of COUNT, with room between its columns and between its matrices. */
struct batch {
    hipDataType type;
    int ld;
    long stride;
    double *values;
    char *on_device;
    void **addresses;
};

static void upload(const struct batch *batch)
{
    size_t n = COUNT * (size_t)batch->stride, size = size_of(batch->type);
    char *bytes = malloc(n * size);
    for (size_t i = 0; i < n; i++) {
        union number number = encode(batch->type, batch->values[i]);
        memcpy(bytes + i * size, &number, size);
    }
    ck_hip(hipMemcpy(batch->on_device, bytes, n * size, hipMemcpyHostToDevice));
    free(bytes);
}

static struct batch new_batch(hipDataType type, int n_rows, int n_columns)
{
    struct batch batch = { type, n_rows + 3, (long)(n_rows + 3) * n_columns + 5, NULL, NULL, NULL };
    size_t n = COUNT * (size_t)batch.stride;
    batch.values = calloc(n, sizeof(double));
    for (size_t i = 0; i < n; i++)
        batch.values[i] = rand_r(&seed) % 5 - 2;
    ck_hip(hipMalloc((void **)&batch.on_device, n * size_of(type)));
    upload(&batch);
    void *addresses[COUNT];
    for (long i = 0; i < COUNT; i++)
        addresses[i] = batch.on_device + (size_t)(i * batch.stride) * size_of(type);
    ck_hip(hipMalloc((void **)&batch.addresses, sizeof addresses));
    ck_hip(hipMemcpy((void *)batch.addresses, (void *)addresses, sizeof addresses,
                     hipMemcpyHostToDevice));
    return batch;
}

static double *at(const struct batch *batch, long index, bool is_transposed, long row, long column)
{
    return &batch->values[index * batch->stride +
                          (is_transposed ? row * batch->ld + column : column * batch->ld + row)];
}

/* The gaps too. */
static void check_batch(const struct batch *batch, double tolerance)
{
    size_t n = COUNT * (size_t)batch->stride, size = size_of(batch->type);
    char *bytes = malloc(n * size);
    ck_hip(hipDeviceSynchronize());
    ck_hip(hipMemcpy(bytes, batch->on_device, n * size, hipMemcpyDeviceToHost));
    for (size_t i = 0; i < n; i++) {
        union number number = { 0 };
        memcpy(&number, bytes + i * size, size);
        double got = decode(batch->type, number), wanted = batch->values[i];
        if (!(fabs(got - wanted) <= tolerance * (1 + fabs(wanted))))
            ck_abort_msg("element %zu is %g, not %g", i, got, wanted);
    }
    free(bytes);
}

struct product {
    hipDataType input, output, scalar;
    hipblasComputeType_t compute;
    int m, n, k;
    bool transposes_a, transposes_b;
    struct batch a, b, c;
};

static const struct product precisions[] = {
    { .input = HIP_R_32F, HIP_R_32F, HIP_R_32F, HIPBLAS_COMPUTE_32F },
    { .input = HIP_R_64F, HIP_R_64F, HIP_R_64F, HIPBLAS_COMPUTE_64F },
    { .input = HIP_R_16F, HIP_R_16F, HIP_R_16F, HIPBLAS_COMPUTE_16F },
    { .input = HIP_R_16F, HIP_R_16F, HIP_R_32F, HIPBLAS_COMPUTE_32F },
    { .input = HIP_R_16F, HIP_R_32F, HIP_R_32F, HIPBLAS_COMPUTE_32F },
    { .input = HIP_R_16BF, HIP_R_16BF, HIP_R_32F, HIPBLAS_COMPUTE_32F },
    { .input = HIP_R_16BF, HIP_R_32F, HIP_R_32F, HIPBLAS_COMPUTE_32F },
};

static struct product new_product(struct product p, int m, int n, int k, unsigned transposes)
{
    p.m = m, p.n = n, p.k = k;
    p.transposes_a = transposes & 1;
    p.transposes_b = transposes & 2;
    p.a = p.transposes_a ? new_batch(p.input, k, m) : new_batch(p.input, m, k);
    p.b = p.transposes_b ? new_batch(p.input, n, k) : new_batch(p.input, k, n);
    p.c = new_batch(p.output, m, n);
    return p;
}

static void free_product(const struct product *p)
{
    free(p->a.values); /* NOLINT(clang-analyzer-unix.Malloc): each product has new ones. */
    free(p->b.values);
    free(p->c.values);
}

static void expect(const struct product *p, int count, double alpha, double beta)
{
    for (long i = 0; i < (long)count * p->m * p->n; i++) {
        long row = i % p->m, column = i / p->m % p->n, index = i / p->m / p->n;
        double sum = 0, *result = at(&p->c, index, false, row, column);
        for (long j = 0; j < p->k; j++)
            sum += *at(&p->a, index, p->transposes_a, row, j) *
                   *at(&p->b, index, p->transposes_b, j, column);
        *result = alpha * sum + (beta == 0 ? 0 : beta * *result);
    }
}

#define SHAPE(p)                                                                                   \
    handle, (p).transposes_a ? HIPBLAS_OP_T : HIPBLAS_OP_N,                                        \
        (p).transposes_b ? HIPBLAS_OP_C : HIPBLAS_OP_N, (p).m, (p).n, (p).k
#define PLAIN(batch) (void *)(batch).on_device, (batch).ld
#define TYPED(batch) (batch).on_device, (batch).type, (batch).ld
#define LISTED(batch) (void *)(batch).addresses, (batch).type, (batch).ld

#if hipblasVersionMajor < 3
#define hipblasGemmEx hipblasGemmEx_v2
#define hipblasGemmBatchedEx hipblasGemmBatchedEx_v2
#define hipblasGemmStridedBatchedEx hipblasGemmStridedBatchedEx_v2
#endif

/* Single, listed or strided. Gives how many matrices that was. */
static int multiply(const struct product *p, unsigned form, const void *alpha, const void *beta)
{
    if (form == 0)
        ck_blas(hipblasGemmEx(SHAPE(*p), alpha, TYPED(p->a), TYPED(p->b), beta, TYPED(p->c),
                              p->compute, HIPBLAS_GEMM_DEFAULT),
                SUCCESS);
    else if (form == 1)
        ck_blas(hipblasGemmBatchedEx(SHAPE(*p), alpha, LISTED(p->a), LISTED(p->b), beta,
                                     LISTED(p->c), COUNT, p->compute, HIPBLAS_GEMM_DEFAULT),
                SUCCESS);
    else
        ck_blas(hipblasGemmStridedBatchedEx(SHAPE(*p), alpha, TYPED(p->a), p->a.stride, TYPED(p->b),
                                            p->b.stride, beta, TYPED(p->c), p->c.stride, COUNT,
                                            p->compute, HIPBLAS_GEMM_DEFAULT),
                SUCCESS);
    return form == 0 ? 1 : COUNT;
}

START_TEST(products_are_right_in_every_type_and_form)
{
    begin();
    for (size_t i = 0; i < HGD_COUNT(precisions); i++) {
        for (unsigned way = 0; way < 12; way++) {
            /* One of each is larger than the CPU device's tiles. */
            bool is_large = way == i;
            struct product p = new_product(precisions[i], is_large ? 261 : 7, is_large ? 258 : 18,
                                           is_large ? 300 : 33, way % 4);
            union number alpha = encode(p.scalar, 2), beta = encode(p.scalar, -1);
            expect(&p, multiply(&p, way % 3, &alpha, &beta), 2, -1);
            check_batch(&p.c, p.output == HIP_R_16BF ? 1.0 / 256 : 0);
            free_product(&p);
        }
    }
}
END_TEST

START_TEST(a_factor_of_zero_reads_nothing)
{
    begin();
    struct product p = new_product(precisions[0], 5, 6, 7, 0);
    const float zero = 0, three = 3;
    *at(&p.c, 0, false, 1, 1) = NAN;
    upload(&p.c);
    ck_blas(hipblasSgemm(SHAPE(p), &three, PLAIN(p.a), PLAIN(p.b), &zero, PLAIN(p.c)), SUCCESS);
    expect(&p, 1, 3, 0);
    ck_blas(hipblasSgemm(SHAPE(p), &zero, NULL, 5, NULL, 7, &three, PLAIN(p.c)), SUCCESS);
    expect(&p, 1, 0, 3);
    p.k = 0;
    ck_blas(hipblasSgemm_64(SHAPE(p), NULL, NULL, 5, NULL, 0, &three, PLAIN(p.c)), SUCCESS);
    expect(&p, 1, 0, 3);
    check_batch(&p.c, 0);
    free_product(&p);
}
END_TEST

static hipStream_t begin_capture(void)
{
    hipStream_t stream;
    ck_hip(hipStreamCreate(&stream));
    ck_blas(hipblasSetStream(handle, stream), SUCCESS);
    ck_hip(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    return stream;
}

/* Makes B the product of the triangle and C, so that the solve gives C again. */
static void check_solve(hipDataType type, unsigned way, int m, int n, bool is_captured)
{
    bool is_right = way & 1, is_upper = way & 2, transposes = way & 4, is_unit = way & 8;
    int order = is_right ? n : m;
    struct batch a = new_batch(type, order, order), x = new_batch(type, m, n);
    struct product p = { .m = m, .n = n, .k = order, .c = x };
    struct batch triangle = a;
    triangle.values = calloc(COUNT * (size_t)a.stride, sizeof(double));
    p.c.values = malloc(COUNT * (size_t)x.stride * sizeof(double));
    memcpy(p.c.values, x.values, COUNT * (size_t)x.stride * sizeof(double));
    for (long i = 0; i < (long)COUNT * order * order; i++) {
        long row = i % order, column = i / order % order, index = i / order / order;
        double *given = at(&a, index, false, row, column);
        /* A large triangle would be ill-conditioned. */
        *given = row == column ? 2 : *given / (order < 64 ? 16 : 4 * order);
        if (row == column || (row < column) == is_upper)
            *at(&triangle, index, transposes, row, column) = row == column && is_unit ? 1 : *given;
    }
    p.a = is_right ? x : triangle;
    p.b = is_right ? triangle : x;
    expect(&p, COUNT, 0.5, 0);
    upload(&a);
    upload(&p.c);
    hipStream_t stream = is_captured ? begin_capture() : NULL;

#define SOLVE                                                                                      \
    handle, is_right ? HIPBLAS_SIDE_RIGHT : HIPBLAS_SIDE_LEFT,                                     \
        is_upper ? HIPBLAS_FILL_MODE_UPPER : HIPBLAS_FILL_MODE_LOWER,                              \
        transposes ? HIPBLAS_OP_T : HIPBLAS_OP_N,                                                  \
        is_unit ? HIPBLAS_DIAG_UNIT : HIPBLAS_DIAG_NON_UNIT, m, n
    ck_blas(type == HIP_R_32F ? hipblasStrsmBatched(SOLVE, &(float){ 2 }, (void *)a.addresses, a.ld,
                                                    (void *)x.addresses, x.ld, COUNT)
                              : hipblasDtrsmStridedBatched(SOLVE, &(double){ 2 }, PLAIN(a),
                                                           a.stride, PLAIN(x), x.stride, COUNT),
            SUCCESS);
    if (is_captured) {
        hipGraph_t graph;
        hipGraphExec_t exec;
        ck_hip(hipStreamEndCapture(stream, &graph));
        ck_hip(hipGraphInstantiate(&exec, graph, NULL, NULL, 0));
        ck_hip(hipGraphLaunch(exec, stream));
    }
    check_batch(&x, 1e-4);
    free_product(&p);
    free(a.values);
}

START_TEST(triangular_solves_undo_their_products)
{
    begin();
    for (unsigned way = 0; way < 32; way++)
        check_solve(way & 16 ? HIP_R_64F : HIP_R_32F, way, 37, 21, false);
}
END_TEST

/* A library solves these in blocks, for which it needs a workspace. */
START_TEST(large_triangular_solves_run_on_streams_and_in_graphs)
{
    static const int sizes[][2] = { { 64, 64 }, { 417, 79 }, { 32, 128 }, { 80, 80 }, { 9, 300 } };
    begin();
    for (size_t i = 0; i < 4 * HGD_COUNT(sizes); i++)
        check_solve(i & 1 ? HIP_R_64F : HIP_R_32F, 3, sizes[i / 4][0], sizes[i / 4][1], i & 2);
}
END_TEST

static hipGraph_t capture(const struct product *p, const void *alpha, const void *beta)
{
    hipStream_t stream = begin_capture();
    hipGraph_t graph;
    multiply(p, 1, alpha, beta);
    ck_hip(hipStreamEndCapture(stream, &graph));
    return graph;
}

START_TEST(a_captured_product_is_replayed_and_updated)
{
    begin();
    struct product p = new_product(precisions[4], 40, 24, 64, 1);
    float *scalars;
    ck_hip(hipMalloc((void **)&scalars, 2 * sizeof(float)));
    ck_blas(hipblasSetPointerMode(handle, HIPBLAS_POINTER_MODE_DEVICE), SUCCESS);
    hipGraphExec_t exec;
    ck_hip(hipGraphInstantiate(&exec, capture(&p, scalars, scalars + 1), NULL, NULL, 0));
    check_batch(&p.c, 0);
    for (int turn = 1; turn <= 3; turn++) {
        ck_blas(hipblasSetVector(2, sizeof(float), (float[]){ (float)turn, 0, 1 }, 2, scalars, 1),
                SUCCESS);
        ck_hip(hipGraphLaunch(exec, NULL));
        expect(&p, COUNT, turn, 1);
        check_batch(&p.c, 0);
    }

    struct product other = new_product(precisions[4], 9, 70, 16, 2);
    hipGraphNode_t refused;
    hipGraphExecUpdateResult result;
    ck_hip(hipGraphExecUpdate(exec, capture(&other, scalars, scalars + 1), &refused, &result));
    ck_hip(hipGraphLaunch(exec, NULL));
    expect(&other, COUNT, 3, 1);
    check_batch(&other.c, 0);
    check_batch(&p.c, 0);
    free_product(&p);
    free_product(&other);
}
END_TEST

START_TEST(a_saved_product_runs_from_its_file)
{
    begin();
    struct product p = new_product(precisions[1], 12, 10, 20, 0);
    hipGraph_t graph = capture(&p, &(double){ 2 }, &(double){ 1 });
    hipgraph_buffer output = { .name = "c",
                               .roles = HIPGRAPH_OUTPUT,
                               .address = p.c.on_device,
                               .n_bytes = COUNT * (size_t)p.c.stride * sizeof(double) };
    char path[] = "/tmp/hipgraph-blas-XXXXXX";
    close(mkstemp(path));
    ck_hip(hipgraph_save(graph, path, &output, 1, 0));
    ck_hip(hipDeviceReset());

    hipgraph_job *job;
    ck_hip(hipgraph_load(&job, path, NULL));
    unlink(path);
    ck_hip(hipgraph_run(job, 1));
    expect(&p, COUNT, 2, 1);
    ck_assert_mem_eq(hipgraph_find(job, "c")->address, p.c.values, output.n_bytes);
    hipgraph_unload(job);
    free_product(&p);
}
END_TEST

static void multiply_once(void)
{
    begin();
    struct product p = new_product(precisions[3], 30, 20, 50, 2);
    expect(&p, multiply(&p, 1, &(float){ 1 }, &(float){ 1 }), 1, 1);
    check_batch(&p.c, 0);
    free_product(&p);
}

START_TEST(a_remote_client_multiplies)
{
    if (rig_backend_is("rocm"))
        rig_skip("on AMD's GPUs a program keeps ROCm's hipBLAS");
    server_prepare();
    server_start(NULL);
    rig_join(rig_fork(multiply_once));
    server_stop();
}
END_TEST

START_TEST(bad_calls_are_refused_and_change_nothing)
{
    begin();
    struct product p = new_product(precisions[0], 5, 6, 7, 0);
    const float one = 1;
    ck_blas(hipblasSgemm(SHAPE(p), &one, (void *)p.a.on_device, 4, PLAIN(p.b), &one, PLAIN(p.c)),
            INVALID_VALUE);
    ck_blas(hipblasSgemm(SHAPE(p), &one, NULL, 5, PLAIN(p.b), &one, PLAIN(p.c)), INVALID_VALUE);
    ck_blas(hipblasSgemm(handle, 0, HIPBLAS_OP_N, 5, 6, 7, &one, PLAIN(p.a), PLAIN(p.b), &one,
                         PLAIN(p.c)),
            INVALID_ENUM);

    rig_stderr_begin();
    ck_blas(
        hipblasSgemm(SHAPE(p), &one, PLAIN(p.a), PLAIN(p.b), &one, (void *)p.c.on_device, 1 << 24),
        INVALID_VALUE);
    ck_blas(hipblasGemmEx(SHAPE(p), &one, TYPED(p.a), TYPED(p.b), &one, TYPED(p.c),
                          HIPBLAS_COMPUTE_32I, HIPBLAS_GEMM_DEFAULT),
            NOT_SUPPORTED);
    for (int i = 0; i < 2; i++)
        ck_blas(hipblasSscal(handle, 1, &one, (void *)p.c.on_device, 1), NOT_SUPPORTED);
    const char *said = rig_stderr_end(), *stub = strstr(said, "hipblasSscal is not supported");
    ck_has(said, "runs outside the memory");
    ck_has(said, "a product of those types is not supported");
    ck_assert(stub && !strstr(stub + 1, "hipblasSscal"));
    check_batch(&p.c, 0);
    free_product(&p);
}
END_TEST

RIG_MAIN(products_are_right_in_every_type_and_form, a_factor_of_zero_reads_nothing,
         triangular_solves_undo_their_products,
         large_triangular_solves_run_on_streams_and_in_graphs,
         a_captured_product_is_replayed_and_updated, a_saved_product_runs_from_its_file,
         a_remote_client_multiplies, bad_calls_are_refused_and_change_nothing)
