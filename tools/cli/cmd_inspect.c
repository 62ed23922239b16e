/* hipgraph inspect */
#include "common/code/container.h"
#include "common/log.h"
#include "graph/saved/file.h"
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"
#include "tools/cli/table_output.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "usage: hipgraph inspect FILE [--dot]\n"
                            "Checks all of a saved graph and describes it. No daemon is needed.\n"
                            "\n"
                            "  --dot  draws the graph in Graphviz's language instead\n";

static void print_buffers(const struct hgd_file *file, unsigned role, const char *title)
{
    for (size_t i = 0; i < file->graph->n_buffers; i++) {
        const hipgraph_buffer *buffer = &file->buffers[i];
        char array[HGD_ARRAY_TEXT_BYTES];
        if (buffer->roles & role)
            printf("%-9s%s: %s, %zu bytes\n", title, buffer->name,
                   hgd_array_describe(buffer, array), buffer->n_bytes);
    }
}

static void print_totals(const struct hgd_file *file)
{
    size_t counts[HGD_OP_KIND_COUNT] = { 0 };
    for (size_t i = 0; i < file->flat.n_nodes; i++)
        counts[file->flat.nodes[i].op.kind]++;
    printf("graph    %zu nodes (", file->flat.n_nodes);
    for (struct hgd_op op = { 0 }; op.kind < HGD_OP_KIND_COUNT; op.kind++)
        if (hgd_op_class(&op) == HGD_CLASS_DEVICE && op.kind != HGD_OP_EMPTY)
            printf("%s %zu, ", hgd_op_name(&op), counts[op.kind]);
    printf("empty %zu), %zu edges\n", counts[HGD_OP_EMPTY], file->flat.n_deps);
    uint64_t n_bytes = 0;
    uint64_t n_stored_bytes = 0;
    for (size_t i = 0; i < file->graph->n_segments; i++)
        n_bytes += file->graph->segments[i]->n_bytes;
    for (size_t i = 0; i < file->graph->n_contents; i++)
        n_stored_bytes += file->graph->contents[i]->bytes->n_bytes;
    printf("memory   %" PRIu64 " MiB on the device, of which the file holds %" PRIu64 " bytes\n",
           n_bytes / HGD_MIB, n_stored_bytes);
}

static void print_line(const char *title, const char *text)
{
    printf("%-9s", title);
    hgd_print_text(text, 0);
    putchar('\n');
}

static hipError_t print_module(const struct hgd_file *file, size_t index, struct hgd_reason *why)
{
    const Hgd__SavedModule *module = file->graph->modules[index];
    void *code;
    struct hgd_reason targets;
    hipError_t err = hgd_file_read(file, module->code, &code, why)
                         ?: hgd_container_targets(code, module->code->n_bytes, &targets, why);
    free(code);
    if (err)
        return err;
    print_line("code", targets.text);
    for (size_t i = 0; i < file->graph->n_functions; i++)
        if (file->graph->functions[i]->module == index)
            print_line(" kernel", file->graph->functions[i]->name);
    for (size_t i = 0; i < module->n_variables; i++)
        print_line(" value", module->variables[i]->name);
    for (size_t i = 0; i < module->n_places; i++)
        print_line(" value", *module->places[i]->name ? module->places[i]->name : "(static)");
    return hipSuccess;
}

static hipError_t describe(const struct hgd_file *file, struct hgd_reason *why)
{
    printf("format   version %" PRIu64 ", %" PRIu64 " bytes\n", file->header.version,
           file->header.n_file_bytes);
    print_buffers(file, HIPGRAPH_INPUT, "input");
    print_buffers(file, HIPGRAPH_OUTPUT, "output");
    print_totals(file);
    hipError_t err = hipSuccess;
    for (size_t i = 0; i < file->graph->n_modules && !err; i++)
        err = print_module(file, i, why);
    return err;
}

static void print_place(const struct hgd_file *file, const char *word, uint64_t address)
{
    for (size_t i = 0; i < file->graph->n_buffers; i++) {
        if (address - hgd_address(file->buffers[i].address) < file->buffers[i].n_bytes) {
            printf("\\n%s %s", word, file->buffers[i].name);
            return;
        }
    }
    printf("\\n%s %#" PRIx64, word, address);
}

static void print_label(const struct hgd_file *file, const struct hgd_op *op)
{
    if (op->kind == HGD_OP_KERNEL) {
        const struct hgd_kernel_op *kernel = &op->kernel;
        for (const char *at = file->graph->functions[kernel->function]->name; *at; at++)
            putchar(*at >= ' ' && *at <= '~' && !strchr("\"\\&", *at) ? *at : '?');
        printf("\\n<<<(%u,%u,%u),(%u,%u,%u),%u>>>", kernel->grid[0], kernel->grid[1],
               kernel->grid[2], kernel->block[0], kernel->block[1], kernel->block[2],
               kernel->n_shared_bytes);
    } else if (op->kind == HGD_OP_COPY) {
        printf("copy %" PRIu64 " bytes", op->copy.width * op->copy.height * op->copy.depth);
        print_place(file, "from", op->copy.src.address);
        print_place(file, "to", op->copy.dst.address);
    } else if (op->kind == HGD_OP_FILL) {
        printf("memset %" PRIu64 " bytes to %#x",
               op->fill.width * op->fill.height * op->fill.depth * op->fill.element_size,
               op->fill.value);
        print_place(file, "at", op->fill.dst.address);
    } else if (op->kind == HGD_OP_BLAS) {
        char label[HGD_BLAS_LABEL_BYTES];
        hgd_blas_op_label(&op->blas, label);
        fputs(label, stdout);
    } else {
        fputs(hgd_op_name(op), stdout);
        struct hgd_accesses accesses = hgd_op_accesses(op);
        for (size_t i = 0; i < accesses.n; i++)
            print_place(file, accesses.at[i].writes ? "to" : "from", accesses.at[i].span->address);
    }
}

static hipError_t draw(const struct hgd_file *file)
{
    puts("digraph saved {\n  node [shape=box];");
    for (size_t i = 0; i < file->flat.n_nodes; i++) {
        printf("  n%zu [label=\"", i);
        print_label(file, &file->flat.nodes[i].op);
        puts("\"];");
        for (size_t dep = 0; dep < file->flat.nodes[i].n_deps; dep++)
            printf("  n%u -> n%zu;\n", hgd_flat_deps(&file->flat, i)[dep], i);
    }
    puts("}");
    return hipSuccess;
}

int hgd_cmd_inspect(char **args)
{
    const char *path = NULL;
    bool draws = false;
    for (; *args; args++) {
        if (hgd_is_help(*args)) {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        }
        if (strcmp(*args, "--dot") == 0)
            draws = true;
        else if (**args != '-' && !path)
            path = *args;
        else
            break;
    }
    if (*args || !path) {
        fputs(usage, stderr);
        return HGD_EXIT_USAGE;
    }
    struct hgd_file *file = NULL;
    struct hgd_reason why;
    hipError_t err = hgd_file_open(path, &file, &why) ?: hgd_file_verify(file, &why);
    err = err ?: draws ? draw(file) : describe(file, &why);
    if (err)
        hgd_log("cannot use %s: %s", path, why.text);
    hgd_file_free(file);
    return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
