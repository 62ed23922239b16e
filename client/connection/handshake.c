#include "client/connection/handshake.h"

#include "client/remote/relay_loader.h"
#include "common/log.h"
#include "proto/net/url.h"
#include "proto/pool_name.h"
#include "proto/program_limits.h"
#include "proto/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define RETRY_NS (20 * HGD_NS_PER_MS)
/* A daemon hangs up on a connection that is slow to say hello while many others arrive. */
#define MAX_HANGUPS 5
#define MAX_WAIT_S 1e9

/* Present in a program that was built with ThreadSanitizer. */
__attribute__((weak)) void __tsan_init(void); /* NOLINT(*-reserved-identifier,cert-dcl*) */

static Hgd__Hello hello = HGD__HELLO__INIT;

void hgd_handshake_want_addresses(const struct hgd_range *ranges, size_t n)
{
    static Hgd__Reserve reservations[HGD_MAX_WANTED];
    static Hgd__Reserve *list[HGD_MAX_WANTED];
    for (size_t i = 0; i < n; i++) {
        hgd__reserve__init(list[i] = &reservations[i]);
        reservations[i].hint = ranges[i].address;
        reservations[i].n_bytes = ranges[i].n_bytes;
    }
    hello.wanted = list;
    hello.n_wanted = n;
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool read_timeout(uint64_t *out_ns)
{
    const char *text = setting("HIPGRAPH_WAIT") ?: "0";
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds >= 0)) {
        hgd_log("HIPGRAPH_WAIT must be a number of seconds, not \"%s\"", text);
        return false;
    }
    *out_ns = (uint64_t)(HGD_MIN(seconds, MAX_WAIT_S) * (double)HGD_NS_PER_S);
    return true;
}

static bool read_pool(void)
{
    static char name[HGD_MAX_POOL_NAME_BYTES + 1];
    const char *text = setting("HIPGRAPH_POOL") ?: "";
    const char *mistake = hgd_pool_name_parse(text, name);
    if (mistake)
        hgd_log("cannot use HIPGRAPH_POOL=%s: %s", text, mistake);
    hello.pool = name;
    return !mistake;
}

static bool read_limits(void)
{
    static Hgd__ProgramLimits limits;
    hgd__program_limits__init(hello.limits = &limits);
    for (size_t i = 0; i < HGD_COUNT(hgd_program_limits); i++) {
        const struct hgd_program_limit *limit = &hgd_program_limits[i];
        const char *text = setting(limit->variable);
        const char *mistake = text ? limit->parse(text, &limits) : NULL;
        if (mistake) {
            hgd_log("cannot use %s=%s: %s", limit->variable, text, mistake);
            return false;
        }
    }
    return true;
}

/* Returns the socket or negative errno. */
static int connect_to(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!memccpy(address.sun_path, path, 0, sizeof address.sun_path))
        return -ENAMETOOLONG;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) == 0)
        return fd;
    int err = -errno;
    close(fd);
    return err;
}

static int exchange_hello(int fd, Hgd__Response **response, struct hgd_fds *fds)
{
    Hgd__Request request = HGD__REQUEST__INIT;
    request.kind_case = HGD__REQUEST__KIND_HELLO;
    request.hello = &hello;
    return hgd_packet_send(fd, &request.base, NULL)
               ?: hgd_packet_receive(fd, &hgd__response__descriptor, (ProtobufCMessage **)response,
                                     fds);
}

static bool means_no_daemon(int err)
{
    return err == -ENOENT || err == -ECONNREFUSED || err == -ECONNRESET || err == -EPIPE;
}

/* Returns the socket or negative errno. */
static int reach(const char *path, uint64_t timeout_ns, Hgd__Response **response,
                 struct hgd_fds *fds)
{
    int n_hangups = 0;
    for (uint64_t deadline_ns = hgd_now_ns() + timeout_ns;;) {
        int fd = connect_to(path);
        int err = fd < 0 ? fd : exchange_hello(fd, response, fds);
        if (!err)
            return fd;
        if (fd >= 0)
            close(fd);
        bool is_owed_a_try = fd >= 0 && ++n_hangups <= MAX_HANGUPS;
        if (!means_no_daemon(err) || (hgd_now_ns() >= deadline_ns && !is_owed_a_try))
            return err;
        struct timespec pause = hgd_timespec(RETRY_NS);
        nanosleep(&pause, NULL);
    }
}

static hipError_t check_welcome(const char *path, const Hgd__Response *response,
                                const struct hgd_fds *fds)
{
    if (response->error) {
        hgd_log("the daemon at %s refused this program: %s", path, response->reason);
        return response->error;
    }
    if (!response->welcome || fds->n != 2) {
        hgd_log("what listens at %s does not answer as hipgraphd does", path);
        return hipErrorNoDevice;
    }
    return hipSuccess;
}

hipError_t hgd_handshake_connect(int *socket, Hgd__Response **response, struct hgd_fds *fds)
{
    const char *path = setting("HIPGRAPH_URL") ?: HGD_DEFAULT_ADDRESS;
    uint64_t timeout_ns;
    if (!read_timeout(&timeout_ns) || !read_pool() || !read_limits())
        return hipErrorInvalidValue;

    hello.version = HGD_PROTOCOL_VERSION;
    hello.minor_version = HGD_PROTOCOL_MINOR;
    hello.program = program_invocation_short_name;
    hello.low_addresses = __tsan_init != NULL;
    int fd = -1;
    if (hgd_address_is_url(path)) {
        hipError_t err = hgd_relay_connect(path, &hello, timeout_ns, &fd);
        if (err)
            return err;
        fd = hgd_packet_receive(fd, &hgd__response__descriptor, (ProtobufCMessage **)response, fds)
                 ?: fd;
    } else {
        fd = reach(path, timeout_ns, response, fds);
    }
    if (means_no_daemon(fd))
        hgd_log("no daemon at %s (%s): start one with `hipgraphd --listen %s`, or use "
                "`hipgraph run --private -- PROGRAM`",
                path, strerror(-fd), path);
    else if (fd < 0)
        hgd_log("cannot use the daemon at %s: %s", path, strerror(-fd));
    if (fd < 0)
        return hipErrorNoDevice;

    hipError_t err = check_welcome(path, *response, fds);
    if (err) {
        hgd__response__free_unpacked(*response, NULL);
        hgd_fds_close(fds);
        close(fd);
        return err;
    }
    *socket = fd;
    return hipSuccess;
}
