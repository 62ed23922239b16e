#include "tools/compiler/run_clang.h"

#include "tools/compiler/asm_constraints.h"
#include "tools/compiler/util/install_paths.h"
#include "tools/compiler/util/list.h"
#include "tools/compiler/util/subprocess.h"
#include "tools/compiler/util/text.h"

#include <hip/hip_version.h>
#include <stdio.h>
#include <string.h>

#define BUNDLE_MARK(which)                                                                         \
    "\n// __CLANG_OFFLOAD_BUNDLE____" which "__ hip-amdgcn-amd-amdhsa-gfx906\n"

static struct hgd_list start(void)
{
    struct hgd_list command = { 0 };
    HGD_ADD(&command, hgd_llvm_program("clang++"), "-Qunused-arguments");
    return command;
}

static void add_headers(struct hgd_list *command)
{
    HGD_ADD(command, "-D__HIP_PLATFORM_AMD__=1", "-isystem", hgd_resource_path("include"));
}

/* hipcc optimises unless it is told not to. */
static struct hgd_list start_hip(const struct hgd_options *options,
                                 const struct hgd_translation_unit *unit, const char *prelude)
{
    struct hgd_list command = start();
    HGD_ADD(&command, "-O3", "-nogpuinc", "-isystem",
            hgd_format("%s/include/cuda_wrappers", HGD_CLANG_RESOURCES), "-include", prelude,
            hgd_format("-cuid=%s", unit->id));
    hgd_list_extend(&command, &options->compile);
    add_headers(&command);
    if (options->relocatable)
        HGD_ADD(&command, "-fgpu-rdc");
    return command;
}

static void add_amd_targets(struct hgd_list *command, const struct hgd_options *options)
{
    for (size_t i = 0; i < options->amd_targets.n; i++)
        HGD_ADD(command, hgd_format("--offload-arch=%s", (char *)options->amd_targets.items[i]));
}

static const char *finish(struct hgd_list *command, const char *language, const char *input,
                          const char *output)
{
    HGD_ADD(command, "-x", language, input, output ? "-o" : NULL, output);
    hgd_subprocess_run(command);
    return output;
}

/* -O0 would forbid the optimiser to touch the code later. The host pass gives the warnings. */
static struct hgd_list start_portable(const struct hgd_options *options,
                                      const struct hgd_translation_unit *unit)
{
    struct hgd_list command = start_hip(options, unit, hgd_resource_path("portable/prelude.h"));
    hgd_list_extend(&command, &options->device);
    HGD_ADD(&command, "--offload-device-only", "--no-gpu-bundle-output", "-nogpulib", "-O2",
            "-fno-strict-aliasing", "-Xclang", "-disable-llvm-passes", "-Xclang", "-triple",
            "-Xclang", "nvptx64-nvidia-cuda", "-Xclang", "-target-cpu", "-Xclang", "sm_70");
    HGD_ADD(&command, "-Xclang", "-remap-file", "-Xclang",
            hgd_format("%s;%s",
                       hgd_resource_path("include/hip/amd_detail/amd_warp_sync_functions.h"),
                       hgd_resource_path("portable/warp_sync.h")));
    if (options->goal != HGD_GOAL_MODULE)
        HGD_ADD(&command, "-w");
    return command;
}

/* NULL unless the source has AMD's assembly in it. Only with Microsoft's extensions does clang
 * expand the macros in a #pragma unroll. */
static const char *respell_assembly(const struct hgd_options *options,
                                    const struct hgd_translation_unit *unit)
{
    struct hgd_list command = start_portable(options, unit);
    HGD_ADD(&command, "-E", "-w", "-fms-extensions");
    const char *path = finish(&command, "hip", unit->path, hgd_temp_path(".hipi"));
    struct hgd_blob source = hgd_file_read(path);
    if (!hgd_asm_constraints_respell((char *)source.bytes))
        return NULL;
    /* Clang takes preprocessed source only as a bundle, here for its default GPU. */
    const char *bundle = hgd_format(BUNDLE_MARK("START") "%s" BUNDLE_MARK("END"), source.bytes);
    hgd_file_write(path, (struct hgd_blob){ bundle, strlen(bundle) });
    return path;
}

const char *hgd_clang_portable(const struct hgd_options *options,
                               const struct hgd_translation_unit *unit)
{
    const char *respelt = respell_assembly(options, unit);
    struct hgd_list command = start_portable(options, unit);
    HGD_ADD(&command, "-c", "-emit-llvm");
    return finish(&command, respelt ? "hip-cpp-output" : "hip", respelt ?: unit->path,
                  hgd_temp_path(".bc"));
}

const char *hgd_clang_amd(const struct hgd_options *options,
                          const struct hgd_translation_unit *unit)
{
    struct hgd_list command = start_hip(options, unit, "__clang_hip_runtime_wrapper.h");
    const char *libraries = hgd_find_amd_libraries(options->rocm_path);
    if (libraries)
        HGD_ADD(&command, hgd_format("--rocm-device-lib-path=%s", libraries));
    add_amd_targets(&command, options);
    hgd_list_extend(&command, &options->device);
    hgd_list_extend(&command, &options->amd);
    HGD_ADD(&command, "--offload-device-only", "--gpu-bundle-output", "-c", "-w");
    return finish(&command, "hip", unit->path, hgd_temp_path(".hipfb"));
}

static void add_host_goal(struct hgd_list *command, const struct hgd_options *options)
{
    hgd_list_extend(command, &options->host);
    if (options->goal != HGD_GOAL_INSPECT)
        HGD_ADD(command, options->goal == HGD_GOAL_ASSEMBLY ? "-S" : "-c");
}

void hgd_clang_host(const struct hgd_options *options, const struct hgd_translation_unit *unit,
                    const char *bundle, const char *output)
{
    struct hgd_list command = start_hip(options, unit, "__clang_hip_runtime_wrapper.h");
    HGD_ADD(&command, "--offload-host-only", "-nogpulib", "-Xclang",
            hgd_format("-cuid=%s", unit->id));
    add_amd_targets(&command, options);
    /* The host's idea of warpSize follows the device's where all targets agree on it. */
    if (options->amd_targets.n == 0)
        HGD_ADD(&command, "-U__AMDGCN_WAVEFRONT_SIZE", "-D__AMDGCN_WAVEFRONT_SIZE=32",
                "-U__AMDGCN_WAVEFRONT_SIZE__", "-D__AMDGCN_WAVEFRONT_SIZE__=32");
    if (bundle)
        HGD_ADD(&command, "-Xclang", "-fcuda-include-gpubinary", "-Xclang", bundle);
    add_host_goal(&command, options);
    finish(&command, "hip", unit->path, output);
}

void hgd_clang_plain(const struct hgd_options *options, const struct hgd_source *source,
                     const char *output)
{
    struct hgd_list command = start();
    bool is_cxx = hgd_skip_prefix(source->language, "c++");
    for (size_t i = 0; i < options->compile.n; i++) {
        const char *word = options->compile.items[i];
        if (is_cxx || !strstr(word, "-std=") || !strstr(word, "++"))
            hgd_list_add(&command, word);
    }
    add_headers(&command);
    add_host_goal(&command, options);
    finish(&command, source->language, source->path, output);
}

/* The folder is a RUNPATH, so LD_LIBRARY_PATH can put ROCm's own library first. */
void hgd_clang_link(const struct hgd_options *options)
{
    struct hgd_list command = start();
    HGD_ADD(&command, "-fuse-ld=lld");
    hgd_list_extend(&command, &options->link);
    if (options->output)
        HGD_ADD(&command, "-o", options->output);
    if (!options->is_partial)
        HGD_ADD(&command, "-L", hgd_runtime_folder(), "-Wl,--enable-new-dtags", "-Xlinker",
                "-rpath", "-Xlinker", hgd_runtime_folder(), "-lamdhip64", "-pthread");
    for (size_t i = 0; i < options->libraries.n; i++)
        if (hgd_matches(options->libraries.items[i], "hiprtc hipblas"))
            HGD_ADD(&command, "-L", hgd_resource_path("lib"), "-Xlinker", "-rpath", "-Xlinker",
                    hgd_resource_path("lib"));
    /* This name tells the runtime which version's headers the program has. */
    if (!options->is_partial && HIP_VERSION_MAJOR >= 7)
        HGD_ADD(&command, "-Wl,--push-state,--no-as-needed,-l:libamdhip64.so.7,--pop-state");
    hgd_subprocess_run(&command);
}

void hgd_clang_query(const struct hgd_options *options)
{
    struct hgd_list command = start();
    hgd_list_extend(&command, &options->link);
    hgd_subprocess_run(&command);
}

struct hgd_blob hgd_clang_link_cpu(struct hgd_blob object)
{
    const char *input = hgd_temp_path(".o"), *output = hgd_temp_path(".so");
    hgd_file_write(input, object);
    struct hgd_list command = start();
    HGD_ADD(&command, "-fuse-ld=lld", "-shared", "-nostdlib", input, "-o", output,
            "-Wl,-Bsymbolic,-z,defs,-z,noexecstack,--as-needed,--exclude-libs,ALL,--threads=1",
            "-lgcc", "-lm", "-lc");
    hgd_subprocess_run(&command);
    return hgd_file_read(output);
}
