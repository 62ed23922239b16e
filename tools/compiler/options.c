#include "tools/compiler/options.h"

#include "common/util.h"
#include "tools/compiler/rocm_tools.h"
#include "tools/compiler/util/alloc.h"
#include "tools/compiler/util/error.h"
#include "tools/compiler/util/file.h"
#include "tools/compiler/util/install_paths.h"
#include "tools/compiler/util/subprocess.h"
#include "tools/compiler/util/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_RESPONSE_DEPTH 16
/* That this LLVM makes. */
#define NEWEST_PTX "sm_90"

static const char usage[] =
    "usage: hipgraph-cc [OPTION]... FILE...\n"
    "\n"
    "Compiles and links HIP programs for the CPU, NVIDIA GPUs and AMD GPUs at once. It takes\n"
    "hipcc's arguments; those not listed here go to clang.\n"
    "\n"
    "  -c, -S, -E, -o FILE   as for any compiler\n"
    "  --genco               make a module for hipModuleLoad\n"
    "  -fgpu-rdc             let device code use other files' functions and variables\n"
    "  --offload-arch=LIST   make machine code for these GPUs (gfx942, sm_90), and not for this\n"
    "                        machine's; PTX is for the oldest of NVIDIA's, or else for sm_70\n"
    "  --no-ptx              make no code for NVIDIA GPUs, even with the CUDA toolkit present\n"
    "  --no-cpu              make no code for the CPU device\n"
    "  --no-amd              make no code for AMD GPUs, whatever --offload-arch says\n"
    "  --cpu-arch=NAME       what the CPU device's code may use (x86-64-v3 by default)\n"
    "  --offload-compress    compress the device code\n"
    "  --cuda-path=FOLDER    the CUDA toolkit, for libdevice and ptxas\n"
    "  --rocm-path=FOLDER    ROCm, for AMD's device libraries\n"
    "  -v                    show each command\n"
    "\n"
    "HIPCC_COMPILE_FLAGS_APPEND and HIPCC_LINK_FLAGS_APPEND add arguments to every run.\n";

enum {
    COMPILE = 1 << 0,
    HOST = 1 << 1,
    DEVICE = 1 << 2,
    AMD = 1 << 3,
    LINK = 1 << 4,
    VALUE = 1 << 5,   /* The next word belongs to it. */
    FORWARD = 1 << 6, /* The next word alone is passed on. */
};

/* The first pattern that matches says where an option goes. */
static const struct {
    const char *patterns;
    unsigned route;
} routes[] = {
    { "-l -L -Xlinker -u -z -T -e -rpath", LINK | VALUE },
    { "-l* -L* -Wl,* -shared* -static* -rdynamic -pie -no-pie -r -s -fuse-ld=* --ld-path=* "
      "-nostdlib -nostartfiles -nodefaultlibs --rtlib=* -rtlib=* --unwindlib=* -unwindlib=*",
      LINK },
    { "-MF -MT -MQ -MJ", HOST | VALUE },
    { "-Xarch_host", HOST | LINK | FORWARD },
    { "-Xarch_device", DEVICE | FORWARD },
    { "-mllvm -Xoffload-linker", AMD | VALUE },
    { "-I -D -U -include -imacros -isystem -iquote -idirafter -isysroot -Xclang -Xpreprocessor",
      COMPILE | VALUE },
    { "--sysroot -B -target --param", COMPILE | LINK | VALUE },
    { "-Xassembler", HOST | VALUE },
    { "--hip-link --hip-path=* -no-hip-rt -nogpuinc -nohipwrapperinc --gpu-bundle-output "
      "--offload-new-driver --no-offload-new-driver -parallel-jobs=*",
      0 },
    { "-m*wavefrontsize64 -m*cumode -m*unsafe-fp-atomics -mcode-object-version=* -m*xnack "
      "-m*sramecc -m*amdgpu-* -m*tgsplit -mprintf-kind=* -nogpulib --hip-device-lib* "
      "--rocm-device-lib-path=*",
      AMD },
    { "-M* -Wp,-M* -Wa,* -save-temps* --save-temps* -emit-llvm -ftime-trace*", HOST },
    { "--gcc-*", COMPILE | LINK },
    { "-g* -f*sanitize* -f*lto* -fprofile* -fcoverage* -ftest-coverage --coverage -pg "
      "-fstack-* -fcf-protection* -finstrument-*",
      HOST | LINK },
    { "-O*", COMPILE | LINK },
    { "-I* -D* -U* -std=* --std=* -W*", COMPILE },
    { "*", COMPILE | LINK },
};

struct parser {
    struct hgd_options *options;
    struct hgd_list words;
    size_t at;
    const char *language; /* From -x. */
    const char *cuda_path;
    bool no_ptx, no_cpu, no_amd, names_targets;
    bool is_clang; /* It was started under clang's name, and C++ is not HIP unless -x says so. */
};

static void add_word(struct hgd_list *words, const char *word, unsigned depth);

/* Splits at white space, with quotes and backslashes as in a response file. */
static void add_words(struct hgd_list *words, const char *text, unsigned depth)
{
    char *to = hgd_xcalloc(strlen(text) + 1, 1);
    for (;;) {
        while (isspace((unsigned char)*text))
            text++;
        if (!*text)
            return;
        const char *word = to;
        for (char quote = 0; *text && (quote || !isspace((unsigned char)*text)); text++) {
            if (*text == '\\' && text[1])
                *to++ = *++text;
            else if (quote ? *text == quote : *text == '"' || *text == '\'')
                quote = quote ? 0 : *text;
            else
                *to++ = *text;
        }
        to++;
        add_word(words, word, depth);
    }
}

static void add_word(struct hgd_list *words, const char *word, unsigned depth)
{
    if (word[0] != '@')
        hgd_list_add(words, word);
    else if (depth == MAX_RESPONSE_DEPTH)
        hgd_die("the response file %s includes itself", word + 1);
    else
        add_words(words, hgd_file_read(word + 1).bytes, depth + 1);
}

static const char *take_value(struct parser *parser, const char *option)
{
    if (parser->at == parser->words.n)
        hgd_die("%s needs a value", option);
    return parser->words.items[parser->at++];
}

/* The value of "NAME=VALUE" or "NAME VALUE", or for a one-letter name of "-xVALUE". */
static const char *value_of(struct parser *parser, const char *word, const char *name)
{
    const char *rest = hgd_skip_prefix(word, name);
    if (!rest || !*rest)
        return rest ? take_value(parser, name) : NULL;
    return strlen(name) == 2 ? rest : hgd_skip_prefix(rest, "=");
}

static void add_target(struct hgd_options *options, const char *name)
{
    const char *number = hgd_skip_prefix(name, "sm_");
    if (number) {
        unsigned long version = strtoul(number, NULL, 10);
        if (!hgd_matches(name, "sm_7[025] sm_8[0679] sm_90 sm_1[0-9][0-9]"))
            hgd_die("cannot compile for %s: give sm_70 or a later GPU, with no suffix", name);
        hgd_list_add(&options->nvidia_targets, name);
        if (!options->ptx_target)
            options->ptx_target = NEWEST_PTX;
        if (version < strtoul(hgd_skip_prefix(options->ptx_target, "sm_"), NULL, 10))
            options->ptx_target = name;
    } else if (hgd_skip_prefix(name, "gfx")) {
        hgd_list_add(&options->amd_targets, name);
    } else if (strcmp(name, "native") == 0) {
        hgd_find_amd_gpus(&options->amd_targets);
    } else if (strcmp(name, "x86-64") != 0) {
        hgd_die("unknown --offload-arch \"%s\"; give one such as gfx942, sm_80 or x86-64", name);
    }
}

static void add_targets(struct parser *parser, const char *names)
{
    parser->names_targets = true;
    for (char *rest = hgd_format("%s", names); rest;)
        add_target(parser->options, strsep(&rest, ","));
}

static void add_input(struct parser *parser, const char *path)
{
    struct hgd_options *options = parser->options;
    const char *language = parser->language;
    if (!language && hgd_matches(path, "*.hip *.cu"))
        language = "hip";
    else if (!language && hgd_matches(path, "*.cpp *.cc *.cxx *.C *.c++"))
        language = parser->is_clang ? "c++" : "hip";
    else if (!language && hgd_matches(path, "*.c *.s *.S"))
        language = hgd_matches(path, "*.c") ? "c" : "assembler-with-cpp";

    if (language) {
        struct hgd_source *source = hgd_xcalloc(1, sizeof *source);
        *source = (struct hgd_source){ path, language, options->link.n };
        hgd_list_add(&options->sources, source);
    } else {
        hgd_list_add(&options->files, path);
    }
    hgd_list_add(&options->link, path);
}

static void route(struct parser *parser, const char *word)
{
    struct hgd_options *options = parser->options;
    size_t row = 0;
    while (!hgd_matches(word, routes[row].patterns))
        row++;
    unsigned to = routes[row].route;
    const char *value = to & (VALUE | FORWARD) ? take_value(parser, word) : NULL;

    struct hgd_list *lists[] = { &options->compile, &options->host, &options->device, &options->amd,
                                 &options->link };
    for (size_t i = 0; i < HGD_COUNT(lists); i++) {
        if (to & 1U << i)
            HGD_ADD(lists[i], to & FORWARD ? value : word, to & FORWARD ? NULL : value);
    }
    if (hgd_skip_prefix(word, "-l") || hgd_skip_prefix(word, "-L"))
        hgd_list_add(word[1] == 'l' ? &options->libraries : &options->library_folders,
                     value ? value : word + 2);
    options->is_partial |= hgd_matches(word, "-r");
}

/* Build systems take the first version for the compiler's, and "HIP version" for hipcc's mark. */
static _Noreturn void print_version(const struct parser *parser)
{
    if (!parser->is_clang)
        printf("HIP version: %s\nhipgraph-cc %s\n", hgd_hip_version(), HGD_VERSION);
    fflush(stdout);
    struct hgd_list command = { 0 };
    HGD_ADD(&command, hgd_llvm_program("clang++"), "--version");
    hgd_subprocess_run(&command);
    exit(EXIT_SUCCESS);
}

static void set_goal(struct hgd_options *options, enum hgd_goal goal)
{
    options->goal = HGD_MAX(options->goal, goal);
}

static void parse_option(struct parser *parser, const char *word)
{
    struct hgd_options *options = parser->options;
    const char *value;
    if (hgd_matches(word, "--help -h")) {
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    } else if (hgd_matches(word, "--version")) {
        print_version(parser);
    } else if (hgd_matches(word, "-c")) {
        set_goal(options, HGD_GOAL_OBJECT);
    } else if (hgd_matches(word, "-S")) {
        set_goal(options, HGD_GOAL_ASSEMBLY);
    } else if (hgd_matches(word, "--genco --offload-device-only --cuda-device-only")) {
        set_goal(options, HGD_GOAL_MODULE);
    } else if (hgd_matches(word, "--rtc")) {
        set_goal(options, HGD_GOAL_MODULE);
        options->is_rtc = true;
    } else if (hgd_matches(word, "-E -M -MM -fsyntax-only")) {
        set_goal(options, HGD_GOAL_INSPECT);
        hgd_list_add(&options->host, word);
    } else if (hgd_matches(word, "-v --verbose")) {
        hgd_verbose = true;
        hgd_list_add(&options->host, "-v");
        hgd_list_add(&options->link, "-v");
    } else if (hgd_matches(word, "-fgpu-rdc -fno-gpu-rdc")) {
        options->relocatable = hgd_matches(word, "-fgpu-rdc");
    } else if (hgd_matches(word, "--offload-compress --no-offload-compress")) {
        options->compress = hgd_matches(word, "--offload-compress");
    } else if (hgd_matches(word, "--emit-static-lib")) {
        options->makes_archive = true;
    } else if (hgd_matches(word, "--no-ptx")) {
        parser->no_ptx = true;
    } else if (hgd_matches(word, "--no-cpu")) {
        parser->no_cpu = true;
    } else if (hgd_matches(word, "--no-amd")) {
        parser->no_amd = true;
    } else if ((value = value_of(parser, word, "--offload-arch")) ||
               (value = value_of(parser, word, "--amdgpu-target")) ||
               (value = value_of(parser, word, "--cuda-gpu-arch"))) {
        add_targets(parser, value);
    } else if ((value = value_of(parser, word, "--cpu-arch"))) {
        if (!hgd_matches(value, "x86-64 x86-64-v[234] native"))
            hgd_die("unknown --cpu-arch \"%s\"; give x86-64, x86-64-v2 to -v4, or native", value);
        options->cpu = value;
    } else if ((value = value_of(parser, word, "--cuda-path"))) {
        parser->cuda_path = value;
    } else if ((value = value_of(parser, word, "--rocm-path"))) {
        options->rocm_path = value;
    } else if ((value = value_of(parser, word, "-o"))) {
        options->output = value;
    } else if ((value = value_of(parser, word, "-x"))) {
        parser->language = hgd_matches(value, "none")      ? NULL
                           : hgd_matches(value, "cu cuda") ? "hip"
                                                           : value;
    } else {
        route(parser, word);
    }
}

static void choose_ptx(struct parser *parser)
{
    struct hgd_options *options = parser->options;
    bool required = options->ptx_target || parser->cuda_path;
    options->libdevice = parser->no_ptx ? NULL : hgd_find_libdevice(parser->cuda_path);
    if (!options->libdevice && required && !parser->no_ptx)
        hgd_die("code for NVIDIA GPUs needs nvvm/libdevice/libdevice.10.bc from the CUDA toolkit; "
                "give its folder with --cuda-path");
    if (!options->libdevice)
        options->ptx_target = NULL;
    else if (!options->ptx_target)
        options->ptx_target = "sm_70";
}

static void parse_words(struct parser *parser)
{
    while (parser->at < parser->words.n) {
        const char *word = parser->words.items[parser->at++];
        if (word[0] == '-' && word[1])
            parse_option(parser, word);
        else
            add_input(parser, word);
    }
}

static void parse_variable(struct parser *parser, const char *name)
{
    const char *text = getenv(name);
    if (text)
        add_words(&parser->words, text, 0);
    parse_words(parser);
}

void hgd_options_parse(struct hgd_options *options, int argc, char **argv)
{
    *options = (struct hgd_options){ .cpu = "x86-64-v3" };
    struct parser parser = { .options = options,
                             .is_clang = hgd_matches(basename(argv[0]), "*clang *clang++") };
    for (int i = 1; i < argc; i++)
        add_word(&parser.words, argv[i], 0);
    parse_words(&parser);
    if (options->sources.n > 0)
        parse_variable(&parser, "HIPCC_COMPILE_FLAGS_APPEND");
    if (options->goal == HGD_GOAL_LINK)
        parse_variable(&parser, "HIPCC_LINK_FLAGS_APPEND");
    const char *targets = getenv("HCC_AMDGPU_TARGET");
    if (!parser.names_targets)
        add_targets(&parser, targets && *targets ? targets : "native");
    if (options->goal == HGD_GOAL_MODULE && !options->is_rtc)
        options->relocatable = false;
    choose_ptx(&parser);
    if (parser.no_cpu)
        options->cpu = NULL;
    if (parser.no_amd)
        options->amd_targets = (struct hgd_list){ 0 };
}
