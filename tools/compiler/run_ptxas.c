#include "tools/compiler/run_ptxas.h"

#include "common/code/cubin.h"
#include "common/code/ptx_linker.h"
#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/error.h"
#include "tools/compiler/util/install_paths.h"
#include "tools/compiler/util/subprocess.h"
#include "tools/compiler/util/text.h"

#include <stdlib.h>
#include <string.h>

static unsigned number_after(const char *text, const char *words)
{
    const char *found = strstr(text, words);
    return found ? (unsigned)strtoul(found + strlen(words), NULL, 10) : 0;
}

static const char *ask(const char *program, const char *question)
{
    struct hgd_list command = { 0 };
    HGD_ADD(&command, program, question);
    return hgd_subprocess_output(&command);
}

/* A build that names no NVIDIA GPU is for those of this machine. */
static char *wanted_gpus(const struct hgd_options *options)
{
    char *names = hgd_format(
        "%s", options->nvidia_targets.n > 0 ? "" : ask(hgd_llvm_program("nvptx-arch"), NULL));
    for (size_t i = 0; i < options->nvidia_targets.n; i++)
        names = hgd_format("%s%s\n", names, (char *)options->nvidia_targets.items[i]);
    return names;
}

static struct hgd_blob assemble(const char *ptxas, const char *gpu, const char *text)
{
    const char *input = hgd_temp_path(".ptx"), *output = hgd_temp_path(".cubin");
    hgd_file_write(input, (struct hgd_blob){ text, strlen(text) });
    struct hgd_list command = { 0 };
    HGD_ADD(&command, ptxas, "--disable-warnings", "--gpu-name", gpu, input, "-o", output);
    hgd_subprocess_run(&command);
    return hgd_file_read(output);
}

struct hgd_blob hgd_ptxas_add_code(const struct hgd_options *options, struct hgd_blob ptx)
{
    char *rest = wanted_gpus(options);
    if (!*rest)
        return ptx;
    const char *ptxas = hgd_find_ptxas(options->libdevice), *help = ask(ptxas, "--help");
    unsigned toolkit = number_after(ask(ptxas, "--version"), "release ");
    char *text = hgd_ptx_forbid_unrolling(ptx.bytes);
    if (!text)
        hgd_die("out of memory");
    struct hgd_cubin *cubins = hgd_xcalloc(strlen(rest), sizeof *cubins);
    size_t n = 0;
    for (const char *gpu; (gpu = strsep(&rest, "\n")) && *gpu;) {
        unsigned version = number_after(gpu, "sm_");
        bool is_wanted = version >= number_after(options->ptx_target, "sm_") &&
                         strstr(help, hgd_format("'%s'", gpu));
        for (size_t i = 0; i < n; i++)
            is_wanted &= cubins[i].gpu != version;
        if (!is_wanted)
            continue;
        struct hgd_blob code = assemble(ptxas, gpu, text);
        cubins[n++] =
            (struct hgd_cubin){ version, toolkit, { (const uint8_t *)code.bytes, code.n_bytes } };
    }
    if (n == 0)
        return ptx;

    char *bytes = NULL;
    FILE *out = open_memstream(&bytes, &ptx.n_bytes);
    if (out)
        hgd_cubins_write(ptx.bytes, cubins, n, out);
    if (!out || fclose(out) != 0)
        hgd_die("out of memory");
    return (struct hgd_blob){ bytes, ptx.n_bytes };
}
