#include "tools/compiler/device_codegen.h"

#include "tools/compiler/cpu/codegen.h"
#include "tools/compiler/cpu/pointer_source.h"
#include "tools/compiler/fatbin.h"
#include "tools/compiler/nvidia/codegen.h"
#include "tools/compiler/run_clang.h"
#include "tools/compiler/run_ptxas.h"
#include "tools/compiler/util/error.h"
#include "tools/compiler/util/text.h"

/* ROCm passes over entries that it does not know only if they start with "hipv4-". */
#define PTX_ID "hipv4-nvptx64-nvidia-cuda--"
#define CPU_ID "hipv4-" HGD_HOST_TRIPLE "--" HGD_CPU_TARGET

static void add_portable(const struct hgd_options *options, LLVMModuleRef module,
                         const char *origin, struct hgd_list *entries)
{
    struct hgd_portable portable;
    hgd_portable_init(&portable, module, origin, options->goal != HGD_GOAL_MODULE);
    struct hgd_target cpu = { 0 }, nvidia = { 0 };
    if (options->cpu)
        cpu = hgd_cpu_optimise(&portable, options->cpu);
    if (options->ptx_target)
        nvidia = hgd_nvidia_optimise(&portable, options->ptx_target, options->libdevice);
    LLVMModuleRef modules[] = { cpu.module ?: nvidia.module, cpu.module ? nvidia.module : NULL,
                                NULL };
    hgd_pointer_sources_find(modules[0], &portable.image);
    struct hgd_segment segment;
    hgd_segment_init(&segment, &portable, modules);
    if (options->cpu)
        hgd_fatbin_add(entries, CPU_ID, hgd_clang_link_cpu(hgd_cpu_emit(&portable, cpu, &segment)));
    if (options->ptx_target)
        hgd_fatbin_add(entries, hgd_format(PTX_ID "%s", options->ptx_target),
                       hgd_ptxas_add_code(options, hgd_nvidia_emit(&portable, nvidia, &segment)));
}

struct hgd_blob hgd_device_codegen(const struct hgd_options *options, LLVMModuleRef module,
                                   const char *origin, struct hgd_list *entries)
{
    if (hgd_options_want_portable(options))
        add_portable(options, module, origin, entries);
    if (entries->n == 0)
        hgd_die("--no-cpu leaves no device to compile %s for: NVIDIA's GPUs need the CUDA toolkit, "
                "and AMD's --offload-arch",
                origin);
    struct hgd_blob bundle = hgd_fatbin_pack(entries);
    return options->compress ? hgd_fatbin_compress(bundle) : bundle;
}
