/* hipgraph status */
#include "base/log.h"
#include "base/util.h"
#include "cli/command.h"
#include "proto/control.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/req.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

/* A daemon answers once its driver has started, which can be slow. */
#define ANSWER_TIMEOUT_S 60
#define RETRY_US 20000

static const char usage[] =
    "usage: hipgraph status [--json]\n"
    "Shows the devices, workers and clients of the daemon at HIPGRAPH_URL, and exits 0 once that\n"
    "is ready. HIPGRAPH_WAIT=SECONDS waits for one to start.\n";

static int dial(nng_socket socket, const char *address)
{
    char url[NNG_MAXADDRLEN];
    snprintf(url, sizeof url, HGD_CONTROL_URL, address);
    double wait_s = strtod(getenv("HIPGRAPH_WAIT") ?: "0", NULL);
    for (uint64_t since_ns = hgd_now_ns();; usleep(RETRY_US)) {
        int err = nng_dial(socket, url, NULL, 0);
        if (!err || err == NNG_EPERM || !((double)(hgd_now_ns() - since_ns) / 1e9 < wait_s))
            return err;
    }
}

/* nng would dial again in silence, and leave us waiting for a daemon that has gone. */
static void on_hangup(nng_pipe pipe, nng_pipe_ev event, void *receipt)
{
    (void)pipe, (void)event;
    nng_aio_abort(receipt, NNG_ECONNRESET);
}

static int ask(const char *address, const char *request, nng_msg **out)
{
    nng_socket socket;
    nng_aio *receipt = NULL;
    int err = nng_req0_open(&socket);
    if (err)
        return err;
    err = nng_aio_alloc(&receipt, NULL, NULL) ?:
          nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, 64 * HGD_MIB) ?:
          nng_socket_set_ms(socket, NNG_OPT_SENDTIMEO, ANSWER_TIMEOUT_S * 1000) ?:
          nng_pipe_notify(socket, NNG_PIPE_EV_REM_POST, on_hangup, receipt) ?:
          dial(socket, address) ?: nng_send(socket, (void *)request, strlen(request), 0);
    if (!err) {
        nng_aio_set_timeout(receipt, ANSWER_TIMEOUT_S * 1000);
        nng_recv_aio(socket, receipt);
        nng_aio_wait(receipt);
        err = nng_aio_result(receipt);
        *out = nng_aio_get_msg(receipt);
    }
    nng_close(socket);
    nng_aio_free(receipt);
    return err;
}

json_t *hgd_status_fetch(const char *address, char why[static 256])
{
    if (strstr(address, "://") || strlen(address) > HGD_MAX_ADDRESS_LENGTH) {
        snprintf(why, 256, "the address must be a socket's path of at most %zu bytes",
                 HGD_MAX_ADDRESS_LENGTH);
        return NULL;
    }
    nng_msg *reply;
    int err = ask(address, HGD_CONTROL_STATUS, &reply);
    if (err) {
        snprintf(why, 256, "%s", nng_strerror(err));
        return NULL;
    }
    json_t *status = json_loadb(nng_msg_body(reply), nng_msg_len(reply), 0, NULL);
    nng_msg_free(reply);
    if (json_is_array(json_object_get(status, "devices")))
        return status;
    snprintf(why, 256, "%s",
             json_string_value(json_object_get(status, "error")) ?: "its answer makes no sense");
    json_decref(status);
    return NULL;
}

static long long number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

void hgd_print_text(const char *text, int width)
{
    for (size_t n_left = strlen(text); n_left > 0;) {
        wchar_t wide;
        size_t n = mbrtowc(&wide, text, n_left, &(mbstate_t){ 0 });
        if (n <= n_left && iswprint(wide)) {
            fwrite(text, 1, n, stdout);
            width -= wcwidth(wide);
        } else {
            n = 1;
            width -= printf("\\x%02x", (unsigned char)*text);
        }
        text += n;
        n_left -= n;
    }
    printf("%*s", HGD_MAX(width, 0), "");
}

static void print_text(const json_t *string, int width)
{
    hgd_print_text(json_string_value(string) ?: "", width);
}

static void print_size(const json_t *object, const char *key)
{
    static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
    double size = (double)number(object, key) / 1024;
    size_t unit = 0;
    for (; size >= 1024 && unit < HGD_COUNT(units) - 1; unit++)
        size /= 1024;
    printf("  %6.1f %s", size, units[unit]);
}

void hgd_status_print_summary(const json_t *status)
{
    size_t i;
    const json_t *device;
    const json_t *plain = NULL;
    printf("hipgraphd ");
    print_text(json_object_get(status, "version"), 0);
    printf(", pid %lld, back end ", number(status, "pid"));
    print_text(json_object_get(status, "backend"), 0);
    printf("\n\n");
    printf("DEVICE        USED       TOTAL  MEMORY  NAME\n");
    json_array_foreach(json_object_get(status, "devices"), i, device) {
        printf("%6lld", number(device, "index"));
        print_size(device, "memory_bytes");
        print_size(device, "total_bytes");
        printf("  ");
        print_text(json_object_get(device, "memory"), 8);
        print_text(json_object_get(device, "name"), 0);
        printf(" (");
        print_text(json_object_get(device, "target"), 0);
        printf(")\n");
        if (json_array_size(json_object_get(device, "lacks")) > 0)
            plain = device;
    }
    if (plain)
        printf("A device with plain memory goes without:\n");
    const json_t *loss;
    json_array_foreach(json_object_get(plain, "lacks"), i, loss) {
        printf("  - ");
        print_text(loss, 0);
        printf("\n");
    }
}

static void print_workers(const json_t *workers)
{
    size_t i;
    const json_t *worker;
    printf(json_array_size(workers) ? "\n WORKER  STATE         POOL\n" : "\nNo workers.\n");
    json_array_foreach(workers, i, worker) {
        printf("%7lld  ", number(worker, "pid"));
        print_text(json_object_get(worker, "state"), 14);
        if (json_string_length(json_object_get(worker, "pool")) == 0)
            printf("(spare)");
        print_text(json_object_get(worker, "pool"), 0);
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
        printf("\n CLIENT  TENANT          MEMORY      PINNED     GRAPHS     KERNELS       BUSY  "
               "PROGRAM\n");
    json_array_foreach(clients, i, client) {
        printf("%7lld  ", number(client, "pid"));
        print_text(json_object_get(client, "tenant"), 10);
        print_size(client, "memory_bytes");
        print_size(client, "host_bytes");
        printf("  %9lld  %10lld  %7.2f s  ", number(client, "graph_launches"),
               number(client, "kernels"), (double)number(client, "busy_ns") / 1e9);
        print_text(json_object_get(client, "program"), 0);
        printf(json_is_false(json_object_get(client, "connected")) ? " (gone; work is ending)\n"
                                                                   : "\n");
    }
}

int hgd_status(char **args)
{
    bool as_json = false;
    for (; *args; args++) {
        if (hgd_is_help(*args)) {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        }
        if (strcmp(*args, "--json") != 0) {
            hgd_log("unknown option '%s'; see hipgraph status --help", *args);
            return HGD_EXIT_USAGE;
        }
        as_json = true;
    }

    char why[256];
    json_t *status = hgd_status_fetch(hgd_daemon_address(), why);
    if (!status) {
        hgd_log("no daemon answers at %s: %s. Start hipgraphd, or set HIPGRAPH_URL to its socket",
                hgd_daemon_address(), why);
        return EXIT_FAILURE;
    }
    if (as_json) {
        json_dumpf(status, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        printf("\n");
    } else {
        hgd_status_print_summary(status);
        print_workers(json_object_get(status, "workers"));
        print_clients(json_object_get(status, "clients"));
    }
    json_decref(status);
    return EXIT_SUCCESS;
}
