// Measures swapping, under `hipgraph run`. Each round of a program checks and rewrites every word.
// usage: swap many N MIB SECONDS   N programs, used in random order
//        swap suspend MIB          `hipgraph suspend` and `resume`, beside a busy small program
//        swap turns MIB SECONDS    one busy program alone, and then two together
//        swap busy N SECONDS       the longest round of N small programs, such as across --replace
#include <algorithm>
#include <atomic>
#include <chrono>
#include <hip/hip_runtime.h>
#include <random>
#include <spawn.h>
#include <string>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

namespace
{

// A child runs rounds until it has done as many as are wanted.
struct Program {
    pid_t pid;
    std::atomic<long> n_wanted, n_done;
    std::atomic<double> worst_s;
};

constexpr long endless = 1L << 60;

__global__ void advance(unsigned *words, size_t n, unsigned round, unsigned *n_wrong)
{
    for (size_t i = size_t{ blockIdx.x } * blockDim.x + threadIdx.x; i < n;
         i += size_t{ gridDim.x } * blockDim.x) {
        unsigned word = unsigned(i ^ i >> 32) * 2654435761U + round;
        if (round > 0 && words[i] != word)
            atomicAdd(n_wrong, 1);
        words[i] = word + 1;
    }
}

void require(bool holds, const char *what)
{
    if (!holds) {
        std::fprintf(stderr, "swap: %s\n", what);
        std::exit(1);
    }
}

void check(hipError_t err)
{
    require(err == hipSuccess, hipGetErrorString(err));
}

double now()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

[[noreturn]] void obey(Program &self, size_t n_bytes)
{
    unsigned *words, *n_wrong, n_seen;
    check(hipMalloc(&n_wrong, sizeof *n_wrong));
    check(hipMemset(n_wrong, 0, sizeof *n_wrong));
    check(hipMalloc(&words, n_bytes));
    for (unsigned seed = 0;; self.n_done++) {
        while (self.n_done >= self.n_wanted)
            usleep(200);
        double start = now();
        advance<<<std::min<size_t>(n_bytes >> 18, 4096), 256>>>(words, n_bytes / sizeof *words,
                                                                seed++, n_wrong);
        check(hipMemcpy(&n_seen, n_wrong, sizeof n_seen, hipMemcpyDeviceToHost));
        require(n_seen == 0, "a word is wrong");
        self.worst_s = std::max<double>(self.worst_s, now() - start);
    }
}

// Returns how long it took.
double use(Program &program)
{
    double start = now();
    program.n_wanted = program.n_done + 1;
    for (; program.n_done < program.n_wanted; usleep(200))
        require(waitpid(-1, nullptr, WNOHANG) == 0, "a program has ended");
    return now() - start;
}

Program &start(size_t n_mib)
{
    void *page =
        mmap(nullptr, sizeof(Program), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(page != MAP_FAILED, "there is no memory");
    Program &program = *new (page) Program{};
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        obey(program, n_mib << 20);
    }
    program.pid = pid;
    use(program);
    return program;
}

void many(size_t n, size_t n_mib, double seconds)
{
    std::vector<Program *> programs(n);
    for (auto &program : programs)
        program = &start(n_mib);
    std::minstd_rand random(n);
    std::vector<double> times;
    for (double end = now() + seconds; now() < end;)
        times.push_back(use(*programs[random() % n]));
    for (auto *program : programs)
        times.push_back(use(*program));
    std::sort(times.begin(), times.end());
    std::printf("%zu uses, all right: p50 %.3f s, p90 %.3f s, worst %.3f s\n", times.size(),
                times[times.size() / 2], times[times.size() * 9 / 10], times.back());
}

double time_command(std::string name, const Program &program)
{
    std::string tool = "hipgraph", pid = std::to_string(program.pid);
    char *args[] = { tool.data(), name.data(), pid.data(), nullptr };
    double start = now();
    pid_t child;
    int status = 1;
    if (posix_spawnp(&child, args[0], nullptr, nullptr, args, environ) == 0)
        waitpid(child, &status, 0);
    require(status == 0, "hipgraph has failed");
    return now() - start;
}

void suspend(size_t n_mib)
{
    Program &large = start(n_mib), &bystander = start(1);
    bystander.n_wanted = endless;
    for (int trial = 0; trial < 3; trial++) {
        usleep(300000);
        bystander.worst_s = 0;
        double out = time_command("suspend", large), back = time_command("resume", large);
        std::printf("suspend %.3f s, resume %.3f s, a bystander's worst round %.1f ms\n", out, back,
                    1e3 * bystander.worst_s);
        use(large);
    }
}

double rate_of(const std::vector<Program *> &programs, unsigned seconds)
{
    long n_rounds = 0;
    for (auto *program : programs) {
        n_rounds -= program->n_done;
        program->worst_s = 0;
        program->n_wanted = endless;
    }
    sleep(seconds);
    for (auto *program : programs) {
        n_rounds += program->n_done;
        program->n_wanted = 0;
    }
    require(waitpid(-1, nullptr, WNOHANG) == 0, "a program has ended");
    return double(n_rounds) / seconds;
}

void turns(size_t n_mib, unsigned seconds)
{
    Program &first = start(n_mib);
    double alone = rate_of({ &first }, 2);
    Program &second = start(n_mib);
    double together = rate_of({ &first, &second }, seconds);
    std::printf("%.1f rounds/s alone, %.0f%% of that together; the longest wait %.1f s\n", alone,
                100 * together / alone, std::max<double>(first.worst_s, second.worst_s));
}

void busy(size_t n, unsigned seconds)
{
    std::vector<Program *> programs(n);
    for (auto &program : programs)
        program = &start(1);
    rate_of(programs, seconds);
    double worst_s = 0;
    for (auto *program : programs)
        worst_s = std::max<double>(worst_s, program->worst_s);
    std::printf("the longest round %.0f ms\n", 1e3 * worst_s);
}

} // namespace

int main(int argc, char **argv)
{
    std::string mode = argc > 1 ? argv[1] : "";
    auto number = [&](int i) { return unsigned(std::stoul(argv[i])); };
    if (mode == "many" && argc == 5)
        many(number(2), number(3), number(4));
    else if (mode == "suspend" && argc == 3)
        suspend(number(2));
    else if (mode == "turns" && argc == 4)
        turns(number(2), number(3));
    else if (mode == "busy" && argc == 4)
        busy(number(2), number(3));
    else
        require(
            false,
            "usage: swap many N MIB SECONDS | suspend MIB | turns MIB SECONDS | busy N SECONDS");
}
