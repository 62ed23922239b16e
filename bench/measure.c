#include "bench/measure.h"

#define COPY_BYTES (256 * HGD_MIB)

/* clang-format off */
#define CHAIN { &hgd_replay, .n_nodes = 32, .kernel_ns = 5000 }
#define EMPTY(n) { &hgd_replay, .n_nodes = (n) }
#define LAUNCH(n) \
    { "launch.graph-" #n, "launch and wait, a chain of " #n " empty kernels", hgd_method_loop, \
      { 1 }, .job = EMPTY(n) }
#define COPY(name, title, workload, is_pinned) \
    { "copies." name, "256 MiB " title, hgd_method_loop, \
      { 1 }, .job = { workload, .n_bytes = COPY_BYTES, .pinned = (is_pinned) } }

const struct hgd_measure hgd_measures[] = {
    { "sharing.start", "a further process, from its start to its first result", hgd_method_start,
      { 1 }, .job = EMPTY(1) },
    { "sharing.idle", "connected and idle", hgd_method_rest,
      { 8 }, .job = EMPTY(1) },
    { "sharing.empty", "launch and wait, a graph of one empty kernel", hgd_method_loop,
      { 1, 8 }, .job = EMPTY(1) },
    { "sharing.chain", "launch and wait, a chain of 32 kernels of 5 us", hgd_method_loop,
      { 1, 8, 14 }, .job = CHAIN },

    LAUNCH(10), LAUNCH(100), LAUNCH(1000), LAUNCH(10000),
    { "launch.full", "a graph of 8 kernels that fill the device", hgd_method_loop,
      { 1 }, .job = { &hgd_sweep, .n_nodes = 8, .n_bytes = 64 * HGD_MIB } },
    { "launch.call", "one plain launch call, in bursts of 500", hgd_method_loop,
      { 1 }, .job = { &hgd_call, .n_nodes = 500 } },
    { "launch.capture", "capturing one node, in graphs of 1000", hgd_method_loop,
      { 1 }, .job = { &hgd_capture, .n_nodes = 1000 } },
    { "launch.plain", "100 plain launches of an empty kernel, and a wait", hgd_method_loop,
      { 1 }, .job = { &hgd_plain, .n_nodes = 100 } },

    COPY("pinned-up", "to the device, pinned", &hgd_upload, true),
    COPY("pinned-down", "to the host, pinned", &hgd_download, true),
    COPY("pageable-up", "to the device, pageable", &hgd_upload, false),
    COPY("pageable-down", "to the host, pageable", &hgd_download, false),

    { "decode.step", "one token of a small transformer, 32 kernels and a copy", hgd_method_loop,
      { 1, 8, 32 }, .job = { &hgd_decode } },

    { "graphs.update", "20000 times capture, update and replay 32 kernels", hgd_method_growth,
      { 1 }, .job = { &hgd_update, .n_nodes = 32 }, .alone = true },
    { "graphs.scale", "build, clone and instantiate a chain", hgd_method_scale,
      { 1 }, .job = { &hgd_construct, .n_nodes = 10000 }, .alone = true },

    { "crowd.chain", "a crowd, each with a chain of 32 kernels of 5 us", hgd_method_loop,
      { 14, 512 }, .job = CHAIN, .alone = true },
};
/* clang-format on */

const size_t hgd_n_measures = HGD_COUNT(hgd_measures);
