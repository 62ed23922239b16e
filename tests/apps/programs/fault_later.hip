// Preloaded into a program, it launches a kernel that faults when the program gets SIGURG.
#include <hip/hip_runtime.h>

#include <csignal>
#include <semaphore.h>
#include <thread>

static sem_t signals;

__global__ void store(int *address)
{
    *address = 1;
}

__attribute__((constructor)) static void start()
{
    sem_init(&signals, 0, 0);
    signal(SIGURG, [](int) { sem_post(&signals); });
    std::thread([] {
        hipStream_t stream;
        while (sem_wait(&signals) != 0) {
        }
        if (hipStreamCreateWithFlags(&stream, hipStreamNonBlocking) == hipSuccess)
            store<<<1, 1, 0, stream>>>(nullptr);
    }).detach();
}
