/* hipgraph status */
#include "tools/cli/cmd_status.h"
#include "proto/control.h"
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"
#include "tools/cli/control_client.h"
#include "tools/cli/table_output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: hipgraph status [--json]\n"
    "Shows the devices, workers, tenants and clients of the daemon at HIPGRAPH_URL, and exits 0\n"
    "once that is ready. HIPGRAPH_WAIT=SECONDS waits for one to start.\n";

void hgd_status_print_summary(const json_t *status)
{
    size_t i;
    const json_t *device;
    const json_t *plain = NULL;
    printf("hipgraphd ");
    hgd_print_member(status, "version", 0);
    printf(", pid %lld, back end ", hgd_json_number(status, "pid"));
    hgd_print_member(status, "backend", 0);
    if (json_string_length(json_object_get(status, "rocm_library")) > 0) {
        printf(" with ");
        hgd_print_member(status, "rocm_library", 0);
    }
    printf("\n\n");
    printf("DEVICE        USED       TOTAL     SWAPPED  MEMORY  NAME\n");
    json_array_foreach(json_object_get(status, "devices"), i, device) {
        printf("%6lld", hgd_json_number(device, "index"));
        hgd_print_size(device, "memory_bytes");
        hgd_print_size(device, "total_bytes");
        hgd_print_size(device, "swapped_bytes");
        printf("  ");
        hgd_print_member(device, "memory", 8);
        hgd_print_member(device, "name", 0);
        printf(" (");
        hgd_print_member(device, "target", 0);
        printf(")\n");
        if (json_array_size(json_object_get(device, "lacks")) > 0)
            plain = device;
    }
    if (plain)
        printf("A device with plain memory goes without:\n");
    const json_t *loss;
    json_array_foreach(json_object_get(plain, "lacks"), i, loss) {
        printf("  - ");
        hgd_print_text(json_string_value(loss) ?: "", 0);
        printf("\n");
    }
}

void hgd_status_print_swapping(const json_t *client)
{
    const char *state = json_string_value(json_object_get(client, "state"));
    if (state && strcmp(state, "resident") != 0) {
        printf(" (");
        hgd_print_text(state, 0);
        printf(")");
    }
    if (hgd_json_number(client, "wakes") > 0)
        printf(" (last woke in %.2f s)", (double)hgd_json_number(client, "last_wake_ns") / 1e9);
}

static void print_workers(const json_t *workers)
{
    size_t i;
    const json_t *worker;
    printf(json_array_size(workers) ? "\n WORKER  STATE         CLIENTS  SHARING       POOL\n"
                                    : "\nNo workers.\n");
    json_array_foreach(workers, i, worker) {
        printf("%7lld  ", hgd_json_number(worker, "pid"));
        hgd_print_member(worker, "state", 14);
        printf("%7lld  ", hgd_json_number(worker, "clients"));
        hgd_print_member(worker, "sharing", 14);
        if (json_string_length(json_object_get(worker, "pool")) == 0)
            printf("(spare)");
        hgd_print_member(worker, "pool", 0);
        printf("\n");
    }
}

static void print_tenants(const json_t *tenants)
{
    size_t i;
    const json_t *tenant;
    if (json_array_size(tenants) > 0)
        printf("\nCLIENTS  TENANT          MEMORY       LIMIT  WEIGHT  COMPUTE  PRIORITY\n");
    json_array_foreach(tenants, i, tenant) {
        const json_t *limits = json_object_get(tenant, "limits");
        printf("%7lld  ", hgd_json_number(tenant, "clients"));
        hgd_print_member(tenant, "name", 10);
        hgd_print_size(tenant, "memory_bytes");
        if (hgd_json_number(limits, "memory") > 0)
            hgd_print_size(limits, "memory");
        else
            printf("%12s", "none");
        printf("  %6lld  %6lld%%  ", hgd_json_number(tenant, "weight"),
               hgd_json_number(tenant, "compute_percent"));
        hgd_print_member(tenant, "priority", 0);
        printf("\n");
    }
}

static void print_clients(const json_t *clients)
{
    size_t i;
    const json_t *client;
    if (json_array_size(clients) == 0)
        printf("\nNo clients.\n");
    else
        printf("\n CLIENT   WORKER  TENANT          MEMORY     SWAPPED      PINNED     GRAPHS     "
               "KERNELS       BUSY  PROGRAM\n");
    json_array_foreach(clients, i, client) {
        printf("%7lld  %7lld  ", hgd_json_number(client, "pid"), hgd_json_number(client, "worker"));
        hgd_print_member(client, "tenant", 10);
        hgd_print_size(client, "memory_bytes");
        hgd_print_size(client, "swapped_bytes");
        hgd_print_size(client, "host_bytes");
        printf("  %9lld  %10lld  %7.2f s  ", hgd_json_number(client, "graph_launches"),
               hgd_json_number(client, "kernels"),
               (double)hgd_json_number(client, "busy_ns") / 1e9);
        hgd_print_member(client, "program", 0);
        hgd_status_print_swapping(client);
        if (json_string_length(json_object_get(client, "separate")) > 0) {
            printf(" (separate: ");
            hgd_print_member(client, "separate", 0);
            printf(")");
        }
        printf(json_is_false(json_object_get(client, "connected")) ? " (gone; work is ending)\n"
                                                                   : "\n");
    }
}

int hgd_cmd_status(char **args)
{
    bool as_json = false;
    for (; *args; args++) {
        if (strcmp(*args, "--json") != 0)
            return hgd_other_argument(*args, usage);
        as_json = true;
    }

    json_t *status = hgd_control_ask(json_pack("{ss}", "command", HGD_CONTROL_STATUS));
    if (!status)
        return EXIT_FAILURE;
    if (as_json) {
        json_dumpf(status, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        printf("\n");
    } else {
        hgd_status_print_summary(status);
        print_workers(json_object_get(status, "workers"));
        print_tenants(json_object_get(status, "tenants"));
        print_clients(json_object_get(status, "clients"));
    }
    json_decref(status);
    return EXIT_SUCCESS;
}
