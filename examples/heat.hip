// Heat spreads through a square plate from one hot edge. Twenty time steps are captured as a graph,
// which is replayed, and the result is compared with the same calculation on the host.
#include "example.h"

#include <algorithm>
#include <cmath>
#include <vector>

constexpr int steps_per_graph = 20, n_replays = 25, tile = 16;
constexpr float hot = 100, tolerance = 1e-3f;

// The edges keep their temperature.
__host__ __device__ inline float next_temperature(const float *plate, int side, int x, int y)
{
    const int i = y * side + x;
    if (x == 0 || y == 0 || x == side - 1 || y == side - 1)
        return plate[i];
    return 0.2f * (plate[i] + plate[i - 1] + plate[i + 1] + plate[i - side] + plate[i + side]);
}

__global__ void diffuse(const float *from, float *to, int side)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < side && y < side)
        to[y * side + x] = next_temperature(from, side, x, y);
}

static std::vector<float> solve_on_host(std::vector<float> plate, int side)
{
    std::vector<float> next(plate.size());
    for (int step = 0; step < steps_per_graph * n_replays; step++) {
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++)
                next[y * side + x] = next_temperature(plate.data(), side, x, y);
        plate.swap(next);
    }
    return plate;
}

int main(int argc, char **argv)
{
    const Arguments arguments(argc, argv, "CELLS_PER_SIDE", 128, 8192);
    const int side = arguments.number;
    std::vector<float> plate(static_cast<size_t>(side) * side, 20);
    std::fill_n(plate.begin(), side, hot);
    const std::vector<float> expected = solve_on_host(plate, side);

    const size_t n_bytes = plate.size() * sizeof(float);
    float *buffers[2];
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    for (float *&buffer : buffers)
        CHECK(hipMalloc(&buffer, n_bytes));
    CHECK(hipMemcpy(buffers[0], plate.data(), n_bytes, hipMemcpyHostToDevice));

    const int n_tiles = (side + tile - 1) / tile;
    hipGraphExec_t steps = record(stream, [&] {
        for (int i = 0; i < steps_per_graph; i++)
            diffuse<<<dim3(n_tiles, n_tiles), dim3(tile, tile), 0, stream>>>(
                buffers[i % 2], buffers[1 - i % 2], side);
    });
    for (int i = 0; i < n_replays; i++)
        CHECK(hipGraphLaunch(steps, stream));
    CHECK(hipMemcpyAsync(plate.data(), buffers[steps_per_graph % 2], n_bytes, hipMemcpyDeviceToHost,
                         stream));
    CHECK(hipStreamSynchronize(stream));

    size_t n_wrong = 0;
    double sum = 0;
    for (size_t i = 0; i < plate.size(); i++) {
        n_wrong += !(std::fabs(plate[i] - expected[i]) <= tolerance);
        sum += plate[i];
    }
    printf("heat: %d x %d cells, %d steps in %d launches, mean temperature %.2f: %s\n", side, side,
           steps_per_graph * n_replays, n_replays, sum / plate.size(),
           n_wrong ? "WRONG" : "the host agrees");
    arguments.linger();

    CHECK(hipGraphExecDestroy(steps));
    for (float *buffer : buffers)
        CHECK(hipFree(buffer));
    CHECK(hipStreamDestroy(stream));
    return n_wrong > 0;
}
