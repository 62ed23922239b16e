// Times a 4,096-cubed product of halves with sums in float, and checks a sample of it. One source:
//   hipcc gemm.cpp -lhipblas      nvcc -x cu gemm.cpp -lcublas
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#ifdef __HIP__
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#include <hipblas/hipblas.h>
#define RUNTIME(name) hip##name
#define BLAS(name) hipblas##name
#define GEMM hipblasGemmEx
#define CONSTANT(name) HIPBLAS_##name
#define HALF HIPBLAS_R_16F
#define SUM HIPBLAS_R_32F
#else
#include <cublas_v2.h>
#define RUNTIME(name) cuda##name
#define BLAS(name) cublas##name
#define GEMM cublasGemmEx
#define CONSTANT(name) CUBLAS_##name
#define HALF CUDA_R_16F
#define SUM CUBLAS_COMPUTE_32F
#endif

static void check(int status)
{
    if (status != 0) {
        std::fprintf(stderr, "a call has failed with %d\n", status);
        std::exit(1);
    }
}

int main()
{
    constexpr size_t n = 4096, n_bytes = n * n * sizeof(__half);
    constexpr int n_rounds = 500;
    std::vector<__half> input(n * n), output(n * n);
    for (size_t i = 0; i < n * n; i++)
        input[i] = float(int(i * 2654435761U >> 13) % 3 - 1 + (i % 3 == 0)) / 2;
    void *a, *c;
    BLAS(Handle_t) handle;
    check(RUNTIME(Malloc)(&a, n_bytes));
    check(RUNTIME(Malloc)(&c, n_bytes));
    check(RUNTIME(Memcpy)(a, input.data(), n_bytes, RUNTIME(MemcpyHostToDevice)));
    check(BLAS(Create)(&handle));

    const float one = 1, zero = 0;
    std::chrono::duration<double> taken{};
    for (int trial = 0; trial < 2; trial++) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < n_rounds; i++)
            check(GEMM(handle, CONSTANT(OP_T), CONSTANT(OP_N), n, n, n, &one, a, HALF, n, a, HALF, n,
                       &zero, c, HALF, n, SUM, CONSTANT(GEMM_DEFAULT)));
        check(RUNTIME(DeviceSynchronize)());
        taken = std::chrono::steady_clock::now() - start;
    }

    check(RUNTIME(Memcpy)(output.data(), c, n_bytes, RUNTIME(MemcpyDeviceToHost)));
    for (size_t at = 0; at < n * n; at += 1009) {
        float sum = 0;
        for (size_t k = 0; k < n; k++)
            sum += float(input[at % n * n + k]) * float(input[at / n * n + k]);
        if (float(output[at]) != float(__half(sum))) {
            std::fprintf(stderr, "element %zu is %g, not %g\n", at, float(output[at]), sum);
            return 1;
        }
    }
    std::printf("%.0f TFLOP/s\n", 2e-12 * n * n * n * n_rounds / taken.count());
}
