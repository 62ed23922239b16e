// For tests whose checks are written in HIP, beside their kernels.
#pragma once

#include <check.h>
#include <hip/hip_runtime.h>

#include <vector>

#define ck_ok(call) ck_assert_str_eq(hipGetErrorName(call), "hipSuccess")

// A copy of some values in device memory.
template <typename T> class OnDevice
{
  public:
    explicit OnDevice(const std::vector<T> &values) : count(values.size())
    {
        ck_ok(hipMalloc(&pointer, count * sizeof(T)));
        ck_ok(hipMemcpy(pointer, values.data(), count * sizeof(T), hipMemcpyHostToDevice));
    }
    explicit OnDevice(size_t n) : OnDevice(std::vector<T>(n))
    {
    }
    OnDevice(const OnDevice &) = delete;
    ~OnDevice()
    {
        ck_ok(hipFree(pointer));
    }

    operator T *() const
    {
        return pointer;
    }

    // Also checks that the last kernel was launched, and ran well.
    std::vector<T> fetch() const
    {
        ck_ok(hipGetLastError());
        std::vector<T> values(count);
        ck_ok(hipMemcpy(values.data(), pointer, count * sizeof(T), hipMemcpyDeviceToHost));
        return values;
    }

  private:
    T *pointer = nullptr;
    size_t count;
};

// A kernel that checks its own results notes the line of a check that failed.
#define EXPECT(...) ((__VA_ARGS__) ? (void)0 : (void)(*failed_line = __LINE__))

template <typename... Parameters, typename... Args>
void run_checks(void (*kernel)(int *, Parameters...), dim3 grid, dim3 block, const Args &...args)
{
    OnDevice<int> failed_line(1);
    kernel<<<grid, block>>>(failed_line, args...);
    int line = failed_line.fetch()[0];
    ck_assert_msg(line == 0, "the kernel's check on line %d failed", line);
}

// Makes a Check test of a function that the HIP file defines.
#define HIP_TEST(name) extern "C" void name##_body()
