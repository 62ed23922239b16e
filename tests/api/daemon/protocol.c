/* The daemon's side of the protocol, spoken by hand, well and badly. */
#include "proto/code_file.h"
#include "proto/command.pb-c.h"
#include "proto/packet.h"
#include "proto/request.pb-c.h"
#include "proto/session.h"
#include "tests/rig/rig.h"
#include "tools/cli/control_client.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PAGE 4096

struct client {
    int socket, doorbell;
    struct hgd_session *session;
    struct hgd_ring_end writer;
    uint64_t reserved;
    bool places_memory;
};

/* Of the latest request. */
static Hgd__Response *response;
static struct hgd_fds response_fds;

static int dial(void)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "%s", getenv("HIPGRAPH_URL"));
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    ck_assert(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    return fd;
}

static int receive(int socket)
{
    hgd__response__free_unpacked(response, NULL);
    response = NULL;
    hgd_fds_close(&response_fds);
    return hgd_packet_receive(socket, &hgd__response__descriptor, (ProtobufCMessage **)&response,
                              &response_fds);
}

static hipError_t ask_with(int socket, const Hgd__Request *request, int fd)
{
    ck_assert_int_eq(hgd_packet_send(socket, &request->base, &(struct hgd_fds){ { fd }, fd >= 0 }),
                     0);
    ck_assert_int_eq(receive(socket), 0);
    return response->error;
}

#define MESSAGE(type, name, ...)                                                                   \
    (&(type){ PROTOBUF_C_MESSAGE_INIT(&hgd__##name##__descriptor), __VA_ARGS__ })
#define REQUEST(kind, ...)                                                                         \
    MESSAGE(Hgd__Request, request, .kind_case = HGD__REQUEST__KIND_##kind, __VA_ARGS__)
#define ASK(client, kind, ...) ask_with((client).socket, REQUEST(kind, __VA_ARGS__), -1)
#define HELLO(number, name)                                                                        \
    REQUEST(HELLO,                                                                                 \
            .hello = MESSAGE(Hgd__Hello, hello, .version = (number), .program = (char *)(name)))
#define CREATE(...)                                                                                \
    REQUEST(CREATE_MEMORY, .create_memory = MESSAGE(Hgd__CreateMemory, create_memory, __VA_ARGS__))

static struct client join_as(const char *program)
{
    struct client client = { .socket = dial() };
    ck_assert_int_eq(ask_with(client.socket, HELLO(HGD_PROTOCOL_VERSION, program), -1), hipSuccess);
    ck_assert_uint_eq(response_fds.n, 2);
    client.session = mmap(NULL, sizeof *client.session, PROT_READ | PROT_WRITE, MAP_SHARED,
                          response_fds.fd[0], 0);
    ck_assert(client.session != MAP_FAILED);
    ck_assert_msg(ftruncate(response_fds.fd[0], 0) < 0, "a client can shrink its session");
    client.writer.ring = &client.session->ring;
    client.doorbell = dup(response_fds.fd[1]);
    client.reserved = response->welcome->reserved_address;
    client.places_memory = response->welcome->devices[0]->places_memory;
    ck_assert_int_eq(ASK(client, OPEN_DEVICE, .open_device = 0), hipSuccess);
    return client;
}

static struct client join(void)
{
    return join_as("protocol");
}

static void leave(struct client client)
{
    munmap(client.session, sizeof *client.session);
    close(client.doorbell);
    close(client.socket);
}

static hipError_t reserve(struct client client, uint64_t n_bytes, uint64_t alignment, uint64_t hint)
{
    return ASK(client, RESERVE,
               .reserve = MESSAGE(Hgd__Reserve, reserve, n_bytes, alignment, hint));
}

static hipError_t map(struct client client, uint64_t memory, uint64_t address, uint64_t n_bytes)
{
    return ASK(client, MAP_MEMORY,
               .map_memory = MESSAGE(Hgd__MapMemory, map_memory, memory, address, n_bytes));
}

static void publish(struct client *client)
{
    hgd_ring_publish(&client->writer);
    eventfd_write(client->doorbell, 1);
}

static void write_frame(struct client *client, uint32_t type, const void *body, uint32_t n_bytes)
{
    struct hgd_frame frame = { type, n_bytes };
    hgd_ring_write(&client->writer, &frame, sizeof frame);
    if (body)
        ck_assert_uint_eq(hgd_ring_write(&client->writer, body, n_bytes), n_bytes);
    publish(client);
}

static size_t pack_submit(uint8_t *bytes, Hgd__Op *op)
{
    Hgd__Command command = HGD__COMMAND__INIT;
    command.kind_case = HGD__COMMAND__KIND_SUBMIT;
    command.submit = MESSAGE(Hgd__Submit, submit, .op = op);
    return hgd__command__pack(&command, bytes);
}

static void submit(struct client *client, Hgd__Op *op)
{
    uint8_t bytes[128];
    write_frame(client, HGD_FRAME_COMMAND, bytes, pack_submit(bytes, op));
}

static size_t pack_fill(uint8_t *bytes, uint64_t address, uint64_t n_bytes, uint8_t value)
{
    Hgd__Op op = HGD__OP__INIT;
    op.kind_case = HGD__OP__KIND_FILL;
    op.fill = MESSAGE(Hgd__Fill, fill, address, n_bytes, n_bytes, n_bytes, 1, 1, value, 1);
    return pack_submit(bytes, &op);
}

/* Returns how the session stands once the fill is over. */
static hipError_t fill(struct client *client, uint64_t address, uint64_t n_bytes, uint8_t value)
{
    uint8_t bytes[128];
    uint64_t n_before = client->session->streams[0];
    write_frame(client, HGD_FRAME_COMMAND, bytes, pack_fill(bytes, address, n_bytes, value));
    ck_eventually(client->session->streams[0] > n_before || client->session->error);
    return client->session->error;
}

static void check_that_it_works(struct client *client)
{
    ck_assert_int_eq(ask_with(client->socket, CREATE(.n_bytes = PAGE, .host = true), -1),
                     hipSuccess);
    ck_assert_int_eq(fill(client, response->address, PAGE, 'x'), hipSuccess);
    char last = 0;
    ck_assert_int_eq(pread(response_fds.fd[0], &last, 1, PAGE - 1), 1);
    ck_assert_int_eq(last, 'x');
}

static void check_hangup(int socket)
{
    int err;
    while (!(err = receive(socket)))
        continue;
    ck_assert_int_eq(err, -ECONNRESET);
    close(socket);
}

START_TEST(another_version_is_told_both_numbers)
{
    int socket = dial();
    ck_assert_int_eq(ask_with(socket, HELLO(4711, "future"), -1), hipErrorInsufficientDriver);
    char ours[32];
    snprintf(ours, sizeof ours, "speaks version %d", HGD_PROTOCOL_VERSION);
    ck_assert(strstr(response->reason, "version 4711") && strstr(response->reason, ours));
    ck_assert_ptr_null(response->welcome);
    check_hangup(socket);
}
END_TEST

START_TEST(wrong_pool_name_is_refused)
{
    int socket = dial();
    Hgd__Hello *hello =
        MESSAGE(Hgd__Hello, hello, .version = HGD_PROTOCOL_VERSION, .pool = (char *)"a/b");
    ck_assert_int_eq(ask_with(socket, REQUEST(HELLO, .hello = hello), -1), hipErrorInvalidValue);
    ck_has(response->reason, "the name of its pool is wrong: it must be up to 64 letters");
    check_hangup(socket);
}
END_TEST

START_TEST(malformed_request_ends_only_that_connection)
{
    static char oversized[HGD_MAX_PACKET_BYTES + 1] = "h";
    const struct iovec packets[] = {
        { (char *)"GET / HTTP/1.1\r\n", 16 }, { (char *)"h\x0a\x7f", 3 },      { (char *)"h", 1 },
        { (char *)"h\xf8\x07\x01", 4 },       { oversized, sizeof oversized },
    };
    struct client bystander = join();
    for (size_t i = 0; i < HGD_COUNT(packets); i++) {
        struct client greeted = join();
        const int sockets[] = { dial(), greeted.socket };
        for (size_t j = 0; j < HGD_COUNT(sockets); j++) {
            ck_assert_int_eq(send(sockets[j], packets[i].iov_base, packets[i].iov_len, 0),
                             packets[i].iov_len);
            check_hangup(sockets[j]);
        }
        ck_assert_int_ne(greeted.session->error, hipSuccess);
    }

    int early = dial();
    ck_assert_int_eq(hgd_packet_send(early, &CREATE(.n_bytes = HGD_GRAIN)->base, NULL), 0);
    check_hangup(early);
    int twice = join().socket;
    ck_assert_int_eq(hgd_packet_send(twice, &HELLO(HGD_PROTOCOL_VERSION, "")->base, NULL), 0);
    check_hangup(twice);
    check_that_it_works(&bystander);
}
END_TEST

START_TEST(client_that_never_reads_is_let_go)
{
    struct client bystander = join();
    int socket = join().socket;
    int err;
    while (!(err = hgd_packet_send(socket, &REQUEST(UNRESERVE, .unreserve = 1)->base, NULL)))
        continue;
    ck_assert(err == -EPIPE || err == -ECONNRESET);
    check_that_it_works(&bystander);
}
END_TEST

START_TEST(impossible_memory_is_refused_and_costs_nothing)
{
    struct client client = join();
    const struct {
        Hgd__Request *request;
        hipError_t error;
    } cases[] = {
        { CREATE(.n_bytes = 0), hipErrorInvalidValue },
        { CREATE(.n_bytes = HGD_GRAIN + PAGE), hipErrorInvalidValue },
        { CREATE(.n_bytes = PAGE + 1, .host = true), hipErrorInvalidValue },
        { CREATE(.n_bytes = PAGE, .host = true, .event_page = true), hipErrorInvalidValue },
        { CREATE(.n_bytes = HGD_GRAIN, .event_page = true), hipErrorInvalidValue },
        { CREATE(.n_bytes = -HGD_GRAIN), hipErrorOutOfMemory },
        { CREATE(.n_bytes = 4096 * HGD_GIB), hipErrorOutOfMemory },
        { CREATE(.n_bytes = -HGD_GRAIN, .host = true), hipErrorOutOfMemory },
        { CREATE(.n_bytes = HGD_GRAIN, .device = 1), hipErrorInvalidDevice },
        { CREATE(.n_bytes = PAGE, .device = UINT32_MAX, .host = true), hipErrorInvalidDevice },
        { REQUEST(OPEN_DEVICE, .open_device = 1000), hipErrorInvalidDevice },
        { REQUEST(RELEASE_MEMORY, .release_memory = UINT64_MAX), hipErrorInvalidValue },
        { REQUEST(SHARE_MEMORY, .share_memory = 0), hipErrorInvalidValue },
        { REQUEST(UNMAP_MEMORY, .unmap_memory = client.reserved), hipErrorInvalidValue },
        { REQUEST(OPEN_MEMORY, .open_memory = { 16, (uint8_t[16]){ 0 } }), hipErrorInvalidValue },
    };
    for (size_t i = 0; i < HGD_COUNT(cases); i++)
        ck_assert_msg(ask_with(client.socket, cases[i].request, -1) == cases[i].error,
                      "case %zu gave %u", i, response->error);
    ck_assert_uint_eq(rig_usage("memory_bytes") + rig_usage("host_bytes"), 0);
    check_that_it_works(&client);
    ck_assert_uint_eq(rig_usage("host_bytes"), PAGE);
}
END_TEST

START_TEST(host_memory_from_a_client_must_lie_in_its_file)
{
    struct client client = join();
    int fd = memfd_create("mine", 0);
    ck_assert_int_eq(ftruncate(fd, PAGE), 0);
    Hgd__Request *page = CREATE(.n_bytes = PAGE, .host = true);
    ck_assert_int_eq(ask_with(client.socket, page, client.doorbell), hipErrorInvalidValue);
    ck_assert_int_eq(ask_with(client.socket, CREATE(.n_bytes = 2 * PAGE, .host = true), fd),
                     hipErrorInvalidValue);

    ck_assert_int_eq(ask_with(client.socket, page, fd), hipSuccess);
    ck_assert_int_eq(fill(&client, response->address, 1, 'y'), hipSuccess);
    char first = 0;
    ck_assert_int_eq(pread(fd, &first, 1, 0), 1);
    ck_assert_int_eq(first, 'y');
}
END_TEST

START_TEST(code_from_a_client_must_be_in_a_sealed_file)
{
    struct client client = join();
    Hgd__Request *request =
        REQUEST(SEND_CODE,
                .send_code = MESSAGE(Hgd__SendCode, send_code,
                                     .hash = { HGD_HASH_BYTES, (uint8_t[HGD_HASH_BYTES]){ 0 } }));
    struct iovec text = { (char *)"text", 4 };
    int sound = hgd_code_file_write(text, (struct iovec){ 0 });
    int unsealed = memfd_create("code", 0);
    ck_assert_int_gt(sendfile(unsealed, sound, &(off_t){ 0 }, PAGE), 0);
    const int wrong[] = { -1, client.doorbell, unsealed, hgd_code_file_write(text, text) };
    for (size_t i = 0; i < HGD_COUNT(wrong); i++) {
        ck_assert_int_eq(ask_with(client.socket, request, wrong[i]), hipErrorInvalidValue);
        ck_has(response->reason, "sealed memfd");
    }
    ck_assert_int_eq(ask_with(client.socket, request, sound), hipSuccess);
    request->send_code->module = HGD_MAX_MODULES;
    ck_assert_int_eq(ask_with(client.socket, request, sound), hipErrorInvalidValue);
    check_that_it_works(&client);
}
END_TEST

START_TEST(an_address_goes_to_one_client)
{
    const uint64_t outside = UINT64_C(0x190000000000);
    struct client one = join();
    struct client other = join();
    ck_assert_uint_ne(one.reserved, other.reserved);
    ck_assert_int_eq(reserve(one, HGD_GRAIN, 0, outside), hipSuccess);
    ck_assert_uint_eq(response->address, outside);
    ck_assert_int_eq(reserve(other, HGD_GRAIN, 0, outside), hipSuccess);
    ck_assert_uint_ne(response->address, outside);
    ck_assert_int_eq(reserve(other, HGD_GRAIN, HGD_GIB, one.reserved), hipSuccess);
    ck_assert(response->address != one.reserved && response->address % HGD_GIB == 0);

    ck_assert_int_eq(ASK(other, UNRESERVE, .unreserve = outside), hipErrorInvalidValue);
    ck_assert_int_eq(ASK(one, UNRESERVE, .unreserve = outside), hipSuccess);
    ck_assert_int_eq(reserve(other, HGD_GRAIN, 0, outside), hipSuccess);
    ck_assert_uint_eq(response->address, outside);

    ck_assert_int_eq(reserve(one, HGD_GRAIN, 3, 0), hipErrorInvalidValue);
    ck_assert_int_eq(reserve(one, -HGD_GRAIN, 0, outside), hipErrorOutOfMemory);
    ck_assert_int_eq(reserve(one, HGD_GRAIN, UINT64_C(1) << 63, 0), hipErrorOutOfMemory);
}
END_TEST

START_TEST(memory_maps_only_into_its_holders_reservations)
{
    struct client one = join();
    struct client other = join();
    if (!one.places_memory)
        rig_skip("the device has plain memory");
    ck_assert_int_eq(ask_with(one.socket, CREATE(.n_bytes = HGD_GRAIN, .unmapped = true), -1),
                     hipSuccess);
    uint64_t memory = response->memory;
    ck_assert_uint_eq(response_fds.n, 0);
    ck_assert_int_eq(map(one, memory, other.reserved, HGD_GRAIN), hipErrorInvalidValue);
    ck_assert_int_eq(map(other, memory, other.reserved, HGD_GRAIN), hipErrorInvalidValue);
    ck_assert_int_eq(map(one, memory, one.reserved, 2 * HGD_GRAIN), hipErrorInvalidValue);
    ck_assert_int_eq(map(one, memory, one.reserved, HGD_GRAIN), hipSuccess);
    ck_assert_int_eq(map(one, memory, one.reserved, HGD_GRAIN), hipErrorInvalidValue);
    ck_assert_int_eq(ASK(one, UNRESERVE, .unreserve = one.reserved), hipErrorInvalidValue);

    ck_assert_int_eq(ASK(one, RELEASE_MEMORY, .release_memory = memory), hipSuccess);
    ck_assert_int_eq(fill(&one, one.reserved, HGD_GRAIN, 1), hipSuccess);
    ck_assert_int_ne(fill(&other, one.reserved, 1, 2), hipSuccess);
    ck_assert_int_eq(ASK(one, UNMAP_MEMORY, .unmap_memory = one.reserved), hipSuccess);
    ck_assert_int_ne(fill(&one, one.reserved, 1, 3), hipSuccess);
}
END_TEST

START_TEST(shared_memory_outlives_its_maker)
{
    struct client maker = join();
    struct client user = join();
    ck_assert_int_eq(ask_with(maker.socket, CREATE(.n_bytes = HGD_GRAIN), -1), hipSuccess);
    uint64_t address = response->address;
    ck_assert_int_eq(ASK(maker, SHARE_MEMORY, .share_memory = response->memory), hipSuccess);
    uint8_t bytes[64];
    ProtobufCBinaryData key = { response->key.len,
                                memcpy(bytes, response->key.data, response->key.len) };
    ck_assert_int_eq(ASK(user, OPEN_MEMORY, .open_memory = key), hipSuccess);
    ck_assert_uint_eq(response->address, address);
    ck_assert_uint_eq(response_fds.n, 0);
    uint64_t memory = response->memory;

    shutdown(maker.socket, SHUT_RDWR);
    ck_eventually(maker.session->error);
    ck_assert_int_eq(fill(&user, address, HGD_GRAIN, 1), hipSuccess);
    ck_assert_int_eq(ASK(user, RELEASE_MEMORY, .release_memory = memory), hipSuccess);
    ck_assert_int_ne(fill(&user, address, 1, 1), hipSuccess);
}
END_TEST

START_TEST(damaged_ring_ends_only_that_session)
{
    const struct {
        struct hgd_frame frame;
        const void *body;
    } cases[] = {
        { { 99, 0 }, NULL },
        { { HGD_FRAME_COMMAND, UINT32_MAX }, NULL },
        { { HGD_FRAME_COMMAND, 0 }, NULL },
        { { HGD_FRAME_COMMAND, 2 }, "\x0a\x7f" },
        { { HGD_FRAME_COMMAND, 2 }, "\x0a\x00" },
        { { HGD_FRAME_LAUNCH, 3 }, "abc" },
        { { HGD_FRAME_LAUNCH, sizeof(struct hgd_launch) },
          &(struct hgd_launch){ .exec = UINT32_MAX } },
    };
    struct client bystander = join();
    for (size_t i = 0; i < HGD_COUNT(cases); i++) {
        struct client client = join();
        write_frame(&client, cases[i].frame.type, cases[i].body, cases[i].frame.n_bytes);
        ck_eventually(client.session->error);
        leave(client);
    }
    struct client liar = join();
    liar.session->ring.n_written = UINT64_MAX / 2;
    eventfd_write(liar.doorbell, 1);
    ck_eventually(liar.session->error);
    check_that_it_works(&bystander);
}
END_TEST

/* A marker for stream 0, padded with a field that no one knows. */
static void write_long_marker(struct client *client, uint32_t n_frame_bytes)
{
    static uint8_t body[HGD_RING_BYTES / 4];
    struct hgd_frame frame = { HGD_FRAME_COMMAND, n_frame_bytes - sizeof frame };
    Hgd__Op *op = MESSAGE(Hgd__Op, op, .kind_case = HGD__OP__KIND_EMPTY, .empty = true);
    size_t n = pack_submit(body, op);
    size_t n_padding = frame.n_bytes - n - 5;
    memcpy(body + n,
           (uint8_t[]){ 0xc2, 0x3e, n_padding | 0x80, n_padding >> 7 | 0x80, n_padding >> 14 }, 5);
    hgd_ring_write(&client->writer, &frame, sizeof frame);
    hgd_ring_write(&client->writer, body, frame.n_bytes);
}

START_TEST(ring_that_fills_within_a_header_gets_room)
{
    struct client client = join();
    for (uint32_t i = 0; i < 4; i++)
        write_long_marker(&client, HGD_RING_BYTES / 4 - 1);
    write_frame(&client, HGD_FRAME_COMMAND, NULL, 100);
    ck_assert_uint_eq(client.writer.position, HGD_RING_BYTES);
    ck_eventually(client.session->streams[0] == 4);
    ck_eventually(client.session->ring.n_read == HGD_RING_BYTES - 4);
    leave(client);
}
END_TEST

static void lose_worker(void)
{
    ck_assert_int_eq(kill((pid_t)rig_usage("worker"), SIGKILL), 0);
    ck_eventually(rig_usage("worker_losses") == 1);
}

START_TEST(next_worker_finishes_reading_that_a_host_step_is_done)
{
    struct rig *rig = rig_start(NULL);
    struct client client = join();
    submit(&client, MESSAGE(Hgd__Op, op, .kind_case = HGD__OP__KIND_HOST_STEP,
                            .host_step = MESSAGE(Hgd__HostStep, host_step, .token = 1)));
    submit(&client, MESSAGE(Hgd__Op, op, .kind_case = HGD__OP__KIND_EMPTY, .empty = true));
    ck_eventually(client.session->mailboxes[0].n_posted == 1);
    uint8_t done[16];
    size_t n = hgd__command__pack(
        MESSAGE(Hgd__Command, command, .kind_case = HGD__COMMAND__KIND_HOST_STEP_DONE), done);
    write_frame(&client, HGD_FRAME_COMMAND, NULL, n);
    ck_eventually(!client.session->ring.reader_watches);
    lose_worker();
    hgd_ring_write(&client.writer, done, n);
    publish(&client);
    ck_eventually(client.session->streams[0] == 2 || client.session->error);
    ck_assert_int_eq(client.session->error, hipSuccess);
    leave(client);
    rig_stop(rig);
}
END_TEST

START_TEST(next_worker_runs_nothing_of_a_session_that_has_failed)
{
    struct rig *rig = rig_start(NULL);
    struct client client = join();
    ck_assert_int_eq(ask_with(client.socket, CREATE(.n_bytes = PAGE, .host = true), -1),
                     hipSuccess);
    Hgd__ValueWait *wait =
        MESSAGE(Hgd__ValueWait, value_wait, response->address, 1, 1, 4, hipStreamWaitValueEq, 0);
    for (int i = 0; i < 100; i++)
        submit(&client,
               MESSAGE(Hgd__Op, op, .kind_case = HGD__OP__KIND_VALUE_WAIT, .value_wait = wait));
    write_frame(&client, 0, NULL, 0);
    ck_eventually(client.session->error);
    ck_assert_int_eq(pwrite(response_fds.fd[0], "\1", 1, 0), 1);
    lose_worker();
    ck_assert_int_eq(ASK(client, FREE_BYTES, .free_bytes = 0), hipSuccess);
    ck_assert_uint_eq(client.session->streams[0], 0);
    leave(client);
    rig_stop(rig);
}
END_TEST

START_TEST(mutated_commands_harm_no_other_client)
{
    struct client bystander = join();
    unsigned seed = 1;
    for (int round = 0; round < 100; round++) {
        struct client client = join();
        ck_assert_int_eq(ask_with(client.socket, CREATE(.n_bytes = HGD_GRAIN), -1), hipSuccess);
        uint8_t bytes[128];
        size_t n_bytes = pack_fill(bytes, response->address, PAGE, 1);
        bytes[rand_r(&seed) % n_bytes] = (uint8_t)rand_r(&seed);
        write_frame(&client, HGD_FRAME_COMMAND, bytes, n_bytes);
        write_frame(&client, 0, NULL, 0);
        /* Whatever the first frame meant, a refusal shows that it has been read. */
        ck_eventually(client.session->error);
        leave(client);
    }
    check_that_it_works(&bystander);
}
END_TEST

static void instantiate(struct client *client, Hgd__Op *node, bool wants_answer)
{
    Hgd__Command command = HGD__COMMAND__INIT;
    command.kind_case = HGD__COMMAND__KIND_INSTANTIATE;
    command.instantiate = MESSAGE(Hgd__Instantiate, instantiate, .n_nodes = 1, .nodes = &node,
                                  .wants_answer = wants_answer);
    uint8_t bytes[128];
    write_frame(client, HGD_FRAME_COMMAND, bytes, hgd__command__pack(&command, bytes));
}

START_TEST(graph_that_cannot_run_fails_its_answer_or_else_its_launch)
{
    ProtobufCMessageUnknownField later = { 99, PROTOBUF_C_WIRE_TYPE_VARINT, 1, (uint8_t[]){ 1 } };
    Hgd__Op nodes[] = { HGD__OP__INIT, HGD__OP__INIT, HGD__OP__INIT };
    nodes[0].base.n_unknown_fields = 1;
    nodes[0].base.unknown_fields = &later;
    nodes[1].kind_case = HGD__OP__KIND_KERNEL;
    nodes[1].kernel = MESSAGE(Hgd__Kernel, kernel, .function = 5, .n_shape = 6,
                              .shape = (uint32_t[]){ 1, 1, 1, 1, 1, 1 });
    nodes[2].kind_case = HGD__OP__KIND_EVENT_RECORD;
    nodes[2].event_record = MESSAGE(Hgd__EventRecord, event_record, .timed = true);
    nodes[2].device = 1000;
    const hipError_t errors[] = { hipErrorInvalidValue, hipErrorInvalidDeviceFunction,
                                  hipErrorInvalidDevice };

    for (size_t i = 0; i < HGD_COUNT(nodes); i++) {
        struct client client = join();
        instantiate(&client, &nodes[i], true);
        ck_eventually(client.session->n_replies == 1);
        Hgd__Reply *reply =
            hgd__reply__unpack(NULL, client.session->n_reply_bytes, client.session->reply);
        ck_assert_int_eq(reply->error, errors[i]);
        hgd__reply__free_unpacked(reply, NULL);

        instantiate(&client, &nodes[i], false);
        check_that_it_works(&client);
        write_frame(&client, HGD_FRAME_LAUNCH, &(struct hgd_launch){ 0 },
                    sizeof(struct hgd_launch));
        ck_eventually(client.session->error);
        ck_assert_int_eq(client.session->error, errors[i]);
        leave(client);
    }
}
END_TEST

/* More clients work than one report of a worker has room for. */
START_TEST(every_busy_client_is_counted_in_its_turn)
{
    static struct client clients[1024];
    static uint64_t addresses[HGD_COUNT(clients)];
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    if (limit.rlim_max < 8 * HGD_COUNT(clients) || setrlimit(RLIMIT_NOFILE, &limit) < 0 ||
        !rig_backend_is("cpu"))
        rig_skip("it needs the CPU device and 8,192 descriptors");
    rig_skip_under_tsan("ThreadSanitizer leaves too few addresses");
    struct rig *rig = rig_start(NULL);
    for (size_t i = 0; i < HGD_COUNT(clients); i++) {
        clients[i] = join();
        ck_assert_int_eq(ask_with(clients[i].socket, CREATE(.n_bytes = PAGE, .host = true), -1),
                         hipSuccess);
        addresses[i] = response->address;
    }
    json_t *status = NULL;
    for (int round = 0; round < 3; round++) {
        uint8_t bytes[128];
        for (size_t i = 0; i < HGD_COUNT(clients); i++)
            write_frame(&clients[i], HGD_FRAME_COMMAND, bytes,
                        pack_fill(bytes, addresses[i], PAGE, 1));
        for (size_t i = 0; i < HGD_COUNT(clients); i++)
            ck_eventually(clients[i].session->streams[0] > (uint64_t)round);
        json_decref(status);
        char why[256];
        status = hgd_status_fetch(getenv("HIPGRAPH_URL"), why);
    }
    size_t i;
    const json_t *client;
    json_array_foreach(json_object_get(status, "clients"), i, client)
        ck_assert_int_gt(json_integer_value(json_object_get(client, "commands")), 0);
    ck_assert_uint_eq(i, HGD_COUNT(clients));
    json_decref(status);
    for (i = 0; i < HGD_COUNT(clients); i++)
        leave(clients[i]);
    rig_free(rig);
}
END_TEST

START_TEST(programs_name_stays_text)
{
    join_as("a\"b\\\n\033[2J\xff");
    static struct rig_output output;
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "status"), &output);
    ck_assert_ptr_nonnull(strstr(output.out, "a\"b\\\\x0a\\x1b[2J?\n"));

    json_t *status = rig_status();
    json_t *clients = json_object_get(status, "clients");
    json_t *newest = json_array_get(clients, json_array_size(clients) - 1);
    ck_assert_str_eq(json_string_value(json_object_get(newest, "program")), "a\"b\\\n\033[2J?");
    json_decref(status);
}
END_TEST

RIG_MAIN(ring_that_fills_within_a_header_gets_room,
         next_worker_finishes_reading_that_a_host_step_is_done,
         next_worker_runs_nothing_of_a_session_that_has_failed,
         another_version_is_told_both_numbers, wrong_pool_name_is_refused,
         malformed_request_ends_only_that_connection, client_that_never_reads_is_let_go,
         impossible_memory_is_refused_and_costs_nothing,
         host_memory_from_a_client_must_lie_in_its_file,
         code_from_a_client_must_be_in_a_sealed_file, an_address_goes_to_one_client,
         memory_maps_only_into_its_holders_reservations, shared_memory_outlives_its_maker,
         damaged_ring_ends_only_that_session, mutated_commands_harm_no_other_client,
         graph_that_cannot_run_fails_its_answer_or_else_its_launch,
         every_busy_client_is_counted_in_its_turn, programs_name_stays_text)
