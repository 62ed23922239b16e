#include "bench/peer.h"

#include "base/log.h"
#include "base/util.h"
#include "bench/process.h"
#include "bench/runtime.h"
#include "cli/launcher.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MPS_CONTROL "nvidia-cuda-mps-control"

struct hgd_setup hgd_setup;

static struct hgd_daemon own_daemon;

static bool always(void)
{
    return true;
}

static bool start_daemon(void)
{
    char *program = hgd_path_beside("hipgraphd");
    int failure = hgd_daemon_start(&own_daemon, program, hgd_setup.daemon_options);
    free(program);
    return !failure;
}

static void stop_daemon(void)
{
    if (own_daemon.pid <= 0)
        return;
    hgd_daemon_stop(&own_daemon, SIGTERM);
    hgd_daemon_remove_folder(&own_daemon);
}

static void open_hipgraph(void)
{
    char *library = hgd_path_beside("../lib/hipgraph/libamdhip64.so.6");
    setenv("HIPGRAPH_URL", own_daemon.address, 1);
    hgd_runtime_open_hip(library);
    free(library);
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
    return use_own_pipes() &&
           hgd_process_run((const char *[]){ MPS_CONTROL, "-d", NULL }, "", NULL, 0);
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
