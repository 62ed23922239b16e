#include "bench/peer.h"

#include "base/log.h"
#include "base/util.h"
#include "bench/process.h"
#include "bench/runtime.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MPS_CONTROL "nvidia-cuda-mps-control"
#define START_PATIENCE_NS (60 * HGD_NS_PER_S)

struct hgd_setup hgd_setup;

static pid_t daemon_pid;

struct path {
    char text[PATH_MAX + 64];
};

static struct path join(const char *folder, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static bool always(void)
{
    return true;
}

static bool await_daemon(void)
{
    struct path cli = join(hgd_setup.root, "bin/hipgraph");
    uint64_t deadline_ns = hgd_now_ns() + START_PATIENCE_NS;
    while (!hgd_process_run((const char *[]){ cli.text, "status", NULL }, "", NULL, 0)) {
        if (waitpid(daemon_pid, NULL, WNOHANG) != 0)
            daemon_pid = 0;
        if (!daemon_pid || hgd_interruption || hgd_now_ns() > deadline_ns)
            return false;
        usleep(10000);
    }
    return true;
}

static bool start_daemon(void)
{
    struct path program = join(hgd_setup.root, "bin/hipgraphd");
    struct path socket = join(hgd_setup.folder, "hipgraphd.sock");
    const char **argv = calloc((size_t)hgd_setup.n_daemon_options + 4, sizeof *argv);
    if (!argv)
        return false;
    argv[0] = program.text;
    argv[1] = "--listen";
    argv[2] = socket.text;
    for (int i = 0; i < hgd_setup.n_daemon_options; i++)
        argv[3 + i] = hgd_setup.daemon_options[i];

    setenv("HIPGRAPH_URL", socket.text, 1);
    daemon_pid = hgd_process_start(argv);
    free(argv);
    return daemon_pid > 0 && await_daemon();
}

static void stop_daemon(void)
{
    if (daemon_pid > 0)
        kill(daemon_pid, SIGTERM);
    daemon_pid = 0;
}

static void open_hipgraph(void)
{
    hgd_runtime_open_hip(join(hgd_setup.root, "lib/hipgraph/libamdhip64.so.6").text);
}

static bool on_nvidia(void)
{
    return strncmp(hgd_setup.device.target, "sm_", strlen("sm_")) == 0;
}

/* Our own folder keeps clients away from an MPS that the machine may already run. */
static bool use_own_pipes(void)
{
    return setenv("CUDA_MPS_PIPE_DIRECTORY", hgd_setup.folder, 1) == 0 &&
           setenv("CUDA_MPS_LOG_DIRECTORY", hgd_setup.folder, 1) == 0;
}

static void stop_nothing(void)
{
}

static void open_native(void)
{
    hgd_runtime_open_cuda(hgd_setup.device.target, false);
}

static bool has_mps(void)
{
    if (!on_nvidia())
        return false;
    bool found = hgd_process_on_path(MPS_CONTROL);
    if (!found)
        hgd_log("MPS is left out: " MPS_CONTROL " is not on the PATH");
    return found;
}

static bool start_mps(void)
{
    int status = -1;
    pid_t pid =
        use_own_pipes() ? hgd_process_start((const char *[]){ MPS_CONTROL, "-d", NULL }) : -1;
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status == 0;
}

static void stop_mps(void)
{
    if (use_own_pipes())
        hgd_process_run((const char *[]){ MPS_CONTROL, NULL }, "quit\n", NULL, 0);
}

static void open_mps(void)
{
    hgd_runtime_open_cuda(hgd_setup.device.target, true);
}

const struct hgd_peer hgd_peers[HGD_PEER_COUNT] = {
    [HGD_PEER_HIPGRAPH] = { "hipgraph", always, start_daemon, stop_daemon, open_hipgraph },
    [HGD_PEER_NATIVE] = { "native", on_nvidia, use_own_pipes, stop_nothing, open_native },
    [HGD_PEER_MPS] = { "MPS", has_mps, start_mps, stop_mps, open_mps },
};

double hgd_peer_gpu_memory_mib(void)
{
    const char *argv[] = { "nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits",
                           NULL };
    char lines[1024], *at = lines;
    if (!on_nvidia() || !hgd_process_run(argv, "", lines, sizeof lines))
        return NAN;
    double sum = 0;
    for (char *end; *at; at = end + strspn(end, " \n")) {
        sum += strtod(at, &end);
        if (end == at)
            return NAN;
    }
    return sum;
}
