/* The command line: hipcc's arguments, sorted by which run of clang needs them. */
#pragma once

#include "tools/compiler/util/list.h"

enum hgd_goal {
    HGD_GOAL_LINK,
    HGD_GOAL_OBJECT,   /* -c */
    HGD_GOAL_ASSEMBLY, /* -S */
    HGD_GOAL_MODULE,   /* --genco */
    HGD_GOAL_INSPECT,  /* -E, -M and the like, for which the host's view of the source is enough. */
};

struct hgd_source {
    const char *path;
    const char *language; /* As -x names it. */
    size_t link_position; /* Where its object belongs in `link`. */
};

struct hgd_options {
    enum hgd_goal goal;
    const char *output;
    struct hgd_list sources;                    /* Of struct hgd_source. */
    struct hgd_list files;                      /* The other inputs. */
    struct hgd_list libraries, library_folders; /* From -l and -L. */

    struct hgd_list compile; /* For host and device code. */
    struct hgd_list host, device, amd;
    struct hgd_list link; /* With every input, in order. */

    struct hgd_list amd_targets, nvidia_targets;
    const char *ptx_target; /* NULL for no PTX. */
    const char *libdevice;
    const char *cpu; /* NULL for no code for the CPU device. */
    const char *rocm_path;
    bool relocatable; /* -fgpu-rdc */
    bool compress;
    bool is_rtc;        /* --rtc (rtc.h) */
    bool is_partial;    /* -r */
    bool makes_archive; /* --emit-static-lib */
};

static inline bool hgd_options_want_portable(const struct hgd_options *options)
{
    return options->cpu || options->ptx_target;
}

/* Answers --help and --version itself, and then ends the program. */
void hgd_options_parse(struct hgd_options *options, int argc, char **argv);
