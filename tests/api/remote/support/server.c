#include "tests/api/remote/support/server.h"

#include "proto/net/url.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define LOG "daemon.log"

uint16_t server_tcp_port, server_tls_port;
struct rig *server_rig;
static char socket_path[HGD_MAX_URL_BYTES];
static int to_bystander[2];
static pid_t bystander;

void server_prepare(void)
{
    enter_new_folder();
    static struct rig_output output;
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "credentials", ".", "--host", "127.0.0.1"), &output);
    ck_assert_msg(output.status == 0, "%s", output.err);
    write_file("hipgraphd.conf", output.out, strlen(output.out));
    setenv("HIPGRAPH_CA_FILE", "ca.crt", true);
    setenv("HIPGRAPH_TOKEN_FILE", "remote.token", true);
}

static json_t *local_status(void)
{
    char before[HGD_MAX_URL_BYTES];
    snprintf(before, sizeof before, "%s", getenv("HIPGRAPH_URL") ?: "");
    setenv("HIPGRAPH_URL", socket_path, true);
    json_t *status = rig_status();
    setenv("HIPGRAPH_URL", before, true);
    return status;
}

void server_start(const char *const *options)
{
    /* The tests' clients end without a goodbye. */
    const char *args[24] = { "--config",
                             "hipgraphd.conf",
                             "--listen",
                             "tcp://127.0.0.1:0",
                             "--listen",
                             "tls+tcp://127.0.0.1:0",
                             "--reconnect-timeout=0" };
    for (size_t n = 7; options && *options && n + 1 < HGD_COUNT(args);)
        args[n++] = *options++;
    int own = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    int log = open(LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    ck_assert(own >= 0 && log >= 0 && dup2(log, STDERR_FILENO) >= 0);
    server_rig = rig_start(args);
    dup2(own, STDERR_FILENO);
    close(own);
    close(log);

    snprintf(socket_path, sizeof socket_path, "%s", getenv("HIPGRAPH_URL") ?: "");
    json_t *status = rig_status();
    size_t i;
    const json_t *text;
    json_array_foreach(json_object_get(json_object_get(status, "gateway"), "listen"), i, text) {
        struct hgd_url url;
        ck_assert_ptr_null(hgd_url_parse(json_string_value(text), &url));
        *(url.is_tls ? &server_tls_port : &server_tcp_port) = url.port;
    }
    json_decref(status);
    server_set_url("tls+tcp", "127.0.0.1", server_tls_port);
}

void server_stop(void)
{
    rig_stop(server_rig);
    const char *report = strstr(server_expect_log(""), "Sanitizer");
    ck_assert_msg(!report, "%.3000s", report);
}

void server_set_url(const char *scheme, const char *host, uint16_t port)
{
    char url[HGD_MAX_URL_BYTES];
    snprintf(url, sizeof url, "%s://%s:%u", scheme, host, port);
    setenv("HIPGRAPH_URL", url, true);
}

struct proxy *server_add_proxy(void)
{
    struct proxy *proxy = proxy_start(server_tls_port);
    server_set_url("tls+tcp", "127.0.0.1", proxy->port);
    return proxy;
}

size_t server_count_clients(void)
{
    json_t *status = local_status();
    size_t n = json_array_size(json_object_get(status, "clients"));
    json_decref(status);
    return n;
}

int64_t server_total(const char *counter)
{
    json_t *status = local_status();
    int64_t total = 0;
    size_t i;
    const json_t *client;
    json_array_foreach(json_object_get(status, "clients"), i, client)
        total += json_integer_value(json_object_get(client, counter));
    json_decref(status);
    return total;
}

int64_t server_number(const char *object, const char *key)
{
    json_t *status = local_status();
    const json_t *value = json_object_get(object ? json_object_get(status, object) : status, key);
    ck_assert_ptr_nonnull(value);
    int64_t number = json_integer_value(value);
    json_decref(status);
    return number;
}

const char *server_expect_log(const char *part)
{
    static char *log;
    uint64_t since_ns = hgd_now_ns();
    do {
        free(log);
        log = read_file(LOG, &(size_t){ 0 });
    } while (!strstr(log, part) && rig_pause(since_ns));
    ck_has(log, part);
    return log;
}

void server_use_device(void)
{
    static unsigned sent[1 << 18];
    static unsigned got[HGD_COUNT(sent)];
    for (unsigned i = 0; i < HGD_COUNT(sent); i++)
        sent[i] += i;
    void *memory;
    ck_hip(hipMalloc(&memory, sizeof sent));
    ck_hip(hipMemcpy(memory, sent, sizeof sent, hipMemcpyHostToDevice));
    ck_hip(hipMemcpy(got, memory, sizeof got, hipMemcpyDeviceToHost));
    ck_assert(memcmp(sent, got, sizeof got) == 0);
    ck_hip(hipFree(memory));
}

static void stand_by(void)
{
    server_use_device();
    ck_assert_int_eq(write(to_bystander[1], "", 1), 1);
    ck_assert_int_eq(read(to_bystander[1], &(char){ 0 }, 1), 1);
    server_use_device();
}

void server_bystander_start(void)
{
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, to_bystander), 0);
    bystander = rig_fork(stand_by);
    close(to_bystander[1]);
    if (read(to_bystander[0], &(char){ 0 }, 1) != 1)
        rig_join(bystander);
}

void server_bystander_stop(void)
{
    ck_assert_int_eq(write(to_bystander[0], "", 1), 1);
    rig_join(bystander);
}
