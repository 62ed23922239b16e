/* Runs a real worker on a thread, and is its supervisor and one client after another. As it stands,
 * an input is that client's commands (seed.h). With FUZZ_RING, it is instead a list of places in
 * the session's memory and of bytes, which are written while the worker reads valid commands. */
#include "daemon/config/worker_settings.h"
#include "daemon/worker/worker.h"
#include "proto/ledger.h"
#include "proto/packet.h"
#include "proto/session.h"
#include "proto/worker.pb-c.h"
#include "tests/fuzz/worker/device.h"
#include "tests/fuzz/worker/seed.h"

#include "daemon/worker/client/journal.h"
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#define MESSAGE(type, name, ...)                                                                   \
    (&(Hgd__##type){ PROTOBUF_C_MESSAGE_INIT(&hgd__##name##__descriptor), __VA_ARGS__ })
#define REQUEST(who, kind, ...)                                                                    \
    MESSAGE(WorkerRequest, worker_request, .id = 1, .client = (who),                               \
            .kind_case = HGD__WORKER_REQUEST__KIND_##kind, __VA_ARGS__)

/* One client keeps all memory, so that each input's has only to be given some of it. */
enum {
    KEEPER = 1,
    FUZZED
};

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t n_bytes);

static int sockets[2];
static const uint8_t *seed;
static size_t n_seed_bytes;

struct client {
    struct hgd_session *session;
    struct hgd_ring_end writer;
    struct hgd_fds fds;
};

/* These stand in for the settings, which name no back end but the real ones. */
struct hgd_config hgd_config;
const char *const hgd_backend_names[] = { "model", NULL };

bool hgd_config_init(struct hgd_config *config, char cause[static HGD_CAUSE_BYTES])
{
    *config = (struct hgd_config){ 0 };
    *cause = '\0';
    return true;
}

bool hgd_worker_settings_apply(struct hgd_config *config, const char *text,
                               char cause[static HGD_CAUSE_BYTES])
{
    return !*text && hgd_config_init(config, cause);
}

static void request(const Hgd__WorkerRequest *message, const struct hgd_fds *given)
{
    Hgd__WorkerResponse *response;
    struct hgd_fds fds;
    if (hgd_packet_send(sockets[0], &message->base, given) < 0)
        abort();
    for (bool is_notice = true; is_notice;) {
        if (hgd_packet_receive(sockets[0], &hgd__worker_response__descriptor,
                               (ProtobufCMessage **)&response, &fds) < 0 ||
            response->error)
            abort();
        is_notice = response->notice;
        if (is_notice)
            hgd_fds_close(&fds);
        hgd__worker_response__free_unpacked(response, NULL);
    }
}

static struct client attach(uint64_t id)
{
    struct client client = { .fds = { { hgd_sealed_memfd("session", sizeof *client.session),
                                        eventfd(0, 0), memfd_create("journal", 0) },
                                      3 } };
    client.session =
        mmap(NULL, sizeof *client.session, PROT_READ | PROT_WRITE, MAP_SHARED, client.fds.fd[0], 0);
    client.writer.ring = &client.session->ring;
    uint8_t ordinals[HGD_MAX_DEVICES];
    for (uint8_t i = 0; i < HGD_MAX_DEVICES; i++)
        ordinals[i] = i;
    request(REQUEST(id, ATTACH, .attach = true, .ordinals = { sizeof ordinals, ordinals },
                    .limits = MESSAGE(ProgramLimits, program_limits, .weight = 1)),
            &client.fds);
    request(REQUEST(id, OPEN_DEVICE, .open_device = 0), NULL);
    request(
        REQUEST(id, VARIABLE_ROOM, .variable_room = MESSAGE(DeviceBytes, device_bytes, 0, HGD_GIB)),
        NULL);
    request(REQUEST(id, RESUME, .resume = MESSAGE(Resume, resume, .has_stopped = true)), NULL);
    return client;
}

static void map(uint64_t client, uint64_t memory, uint64_t address, const struct hgd_fds *host)
{
    request(REQUEST(client, MAP,
                    .map = MESSAGE(Map, map, .memory = memory, .n_bytes = HGD_GRAIN,
                                   .host = address == OWN_HOST_MEMORY, .address = address,
                                   .n_mapped_bytes = HGD_GRAIN, .is_new = client == KEEPER)),
            host);
}

static struct client begin(void)
{
    struct client client = attach(FUZZED);
    map(FUZZED, 1, OWN_DEVICE_MEMORY, NULL);
    map(FUZZED, 3, OWN_HOST_MEMORY, NULL);
    return client;
}

static void end(struct client *client)
{
    request(REQUEST(FUZZED, DETACH, .detach = true), NULL);
    munmap(client->session, sizeof *client->session);
    hgd_fds_close(&client->fds);
}

static void send_frames(struct client *client, const uint8_t *data, size_t n_bytes)
{
    for (size_t at = 0; at + 2 <= n_bytes; at += 2 + data[at + 1]) {
        struct hgd_frame frame = { data[at], (uint32_t)HGD_MIN(data[at + 1], n_bytes - at - 2) };
        hgd_ring_write(&client->writer, &frame, sizeof frame);
        hgd_ring_write(&client->writer, data + at + 2, frame.n_bytes);
    }
    hgd_ring_publish(&client->writer);
    eventfd_write(client->fds.fd[1], 1);
}

static void await_reading(const struct client *client)
{
    struct hgd_journal_header journal;
    while (!client->session->error && pread(client->fds.fd[2], &journal, sizeof journal, 0) > 0 &&
           journal.n_taken != client->writer.position)
        sched_yield();
}

static void *run_worker(void *unused)
{
    (void)unused;
    exit(hgd_worker_main(sockets[1]));
}

static void start_worker(void)
{
    struct hgd_fds ledger = { { hgd_sealed_memfd("policies", HGD_MAX_TENANTS *
                                                                 sizeof(struct hgd_tenant_policy)),
                                hgd_sealed_memfd("ledger", sizeof(struct hgd_ledger)) },
                              2 };
    struct hgd_tenant_policy policy = { .weight = 1,
                                        .max_graph_nodes = 100,
                                        .max_code_bytes = 1000 };
    if (pwrite(ledger.fd[0], &policy, sizeof policy, 0) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) < 0 ||
        hgd_thread_start("worker", run_worker, NULL) < 0)
        abort();
    Hgd__Start start = HGD__START__INIT;
    request(REQUEST(0, START, .start = &start), &ledger);

    attach(KEEPER);
    for (uint64_t i = 0; i < 2; i++)
        map(KEEPER, 1 + i, OWN_DEVICE_MEMORY + i * HGD_GRAIN, NULL);
    map(KEEPER, 3, OWN_HOST_MEMORY,
        &(struct hgd_fds){ { hgd_sealed_memfd("host", HGD_GRAIN) }, 1 });
}

/* The seed goes into the corpus, which is the last argument. */
int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    start_worker();
    seed = seed_get(&n_seed_bytes);
    struct client client = begin();
    send_frames(&client, seed, n_seed_bytes);
    await_reading(&client);
    if (client.session->error)
        abort(); /* Then inputs would hardly get anywhere. */
    end(&client);

    char path[4096];
    snprintf(path, sizeof path, "%s/seed", (*argv)[*argc - 1]);
    FILE *file = fopen(path, "w");
    if (file) {
        fwrite(seed, 1, n_seed_bytes, file);
        fclose(file);
    }
    return 0;
}

#ifdef FUZZ_RING
static void feed(struct client *client, const uint8_t *data, size_t n_bytes)
{
    struct hgd_session *session = client->session;
    send_frames(client, seed, n_seed_bytes);
    const struct {
        volatile void *start;
        size_t n_bytes;
    } places[] = {
        { session->ring.bytes, 2 * n_seed_bytes },
        { session->ring.bytes, 2 * n_seed_bytes },
        { &session->ring.n_written, 2 },
        { &session->ring.n_written, sizeof(uint64_t) },
        { &session->ring, offsetof(struct hgd_ring, bytes) },
        { session, offsetof(struct hgd_session, ring) },
        { &session->n_streams, 512 },
    };
    for (size_t at = 0; at + 4 <= n_bytes; at += 4) {
        size_t place = data[at] % HGD_COUNT(places);
        size_t offset = (data[at + 1] | data[at + 2] << 8) % places[place].n_bytes;
        ((volatile uint8_t *)places[place].start)[offset] = data[at + 3];
        if (data[at] >= 0xc0) {
            eventfd_write(client->fds.fd[1], 1);
            sched_yield();
        }
    }
    /* Nothing in the session can be believed now. Each answer takes the worker a pass. */
    for (int i = 0; i < 4; i++)
        request(REQUEST(0, USAGE, .usage = true), NULL);
}
#else
static void feed(struct client *client, const uint8_t *data, size_t n_bytes)
{
    send_frames(client, data, n_bytes);
    await_reading(client);
    request(REQUEST(0, USAGE, .usage = true), NULL);
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t n_bytes)
{
    struct client client = begin();
    feed(&client, data, HGD_MIN(n_bytes, HGD_RING_BYTES / 8));
    end(&client);
    return 0;
}
