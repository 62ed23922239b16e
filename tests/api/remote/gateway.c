/* Whom each end trusts, and what happens when a peer or the network fails. In most of these tests
 * another client is connected throughout, and has to carry on. */
#include "proto/command.pb-c.h"
#include "proto/net/connection.h"
#include "proto/packet.h"
#include "proto/request.pb-c.h"
#include "tests/api/remote/support/server.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A test that awaits it takes this long, and a busy machine must not reach it by accident. */
#define TIMEOUT "3"
#define TRANSFER_BYTES (64 * HGD_MIB)

static struct proxy *proxy;
static const char *expected;

static void begin(void)
{
    server_prepare();
    server_start(RIG_ARGS("--peer-timeout", TIMEOUT));
    server_bystander_start();
}

static void finish(void)
{
    ck_eventually(server_count_clients() == 1);
    server_bystander_stop();
    server_stop();
}

static void be_refused(void)
{
    rig_stderr_begin();
    hipError_t err = hipMalloc(&(void *){ 0 }, 1);
    ck_has(rig_stderr_end(), expected);
    ck_assert_int_ne(err, hipSuccess);
}

static void expect_refusal(const char *cause)
{
    expected = cause;
    rig_join(rig_fork(be_refused));
}

static void make_credentials(const char *const *args)
{
    const char *all[8] = { rig_path("bin/hipgraph"), "credentials" };
    for (size_t n = 2; *args;)
        all[n++] = *args++;
    static struct rig_output output;
    rig_run(all, &output);
    ck_assert_msg(output.status == 0, "%s", output.err);
}

static char *read_token(void)
{
    size_t n_bytes;
    char *token = read_file("remote.token", &n_bytes);
    token[n_bytes - 1] = '\0';
    return token;
}

START_TEST(wrong_token_is_refused_and_no_token_is_logged)
{
    begin();
    char *token = read_token();
    size_t length = strlen(token);
    setenv("HIPGRAPH_TOKEN_FILE", "wrong.token", true);
    expect_refusal("No such file");
    write_file("wrong.token", token, length - 1);
    expect_refusal("no tenant has the token");
    token[length - 1] ^= 1;
    write_file("wrong.token", token, length);
    expect_refusal("no tenant has the token");
    unsetenv("HIPGRAPH_TOKEN_FILE");
    expect_refusal("set HIPGRAPH_TOKEN_FILE");
    token[16] = '\0';
    ck_assert_ptr_null(strstr(server_expect_log("no tenant has the token"), token));
    free(token);
    finish();
}
END_TEST

START_TEST(untrusted_certificate_is_refused)
{
    begin();
    make_credentials(RIG_ARGS("other", "--host", "127.0.0.1"));
    setenv("HIPGRAPH_CA_FILE", "other/ca.crt", true);
    expect_refusal("its certificate is not accepted");
    unsetenv("HIPGRAPH_CA_FILE");
    expect_refusal("its certificate is not accepted");
    finish();
}
END_TEST

START_TEST(wrong_host_name_is_refused)
{
    begin();
    server_set_url("tls+tcp", "localhost", server_tls_port);
    expect_refusal("hostname mismatch");
    finish();
}
END_TEST

START_TEST(wrong_address_is_refused)
{
    server_prepare();
    ck_assert(unlink("server.crt") == 0 && unlink("server.key") == 0);
    make_credentials(RIG_ARGS(".", "--host", "localhost"));
    server_start(NULL);
    expect_refusal("IP address mismatch");
    server_set_url("tls+tcp", "localhost", server_tls_port);
    rig_join(rig_fork(server_use_device));
    server_stop();
}
END_TEST

static void expire(const char *path)
{
    BIO *file = BIO_new_file("ca.key", "r");
    EVP_PKEY *key = PEM_read_bio_PrivateKey(file, NULL, NULL, NULL);
    BIO_free(file);
    file = BIO_new_file(path, "r");
    X509 *certificate = PEM_read_bio_X509(file, NULL, NULL, NULL);
    BIO_free(file);
    file = BIO_new_file(path, "w");
    ck_assert(X509_gmtime_adj(X509_getm_notAfter(certificate), -60) &&
              X509_sign(certificate, key, EVP_sha256()) && PEM_write_bio_X509(file, certificate));
    BIO_free(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

START_TEST(expired_certificate_is_refused)
{
    server_prepare();
    expire("server.crt");
    server_start(NULL);
    expect_refusal("certificate has expired");
    server_set_url("tcp", "127.0.0.1", server_tcp_port);
    rig_join(rig_fork(server_use_device));
    server_stop();
}
END_TEST

START_TEST(client_certificates_can_be_required)
{
    server_prepare();
    server_start(RIG_ARGS("--tls-client-ca", "ca.crt"));
    expect_refusal("certificate required");
    make_credentials(RIG_ARGS("other"));
    setenv("HIPGRAPH_CERT_FILE", "other/remote.crt", true);
    setenv("HIPGRAPH_KEY_FILE", "other/remote.key", true);
    expect_refusal("TLS has failed");
    setenv("HIPGRAPH_CERT_FILE", "remote.crt", true);
    setenv("HIPGRAPH_KEY_FILE", "remote.key", true);
    rig_join(rig_fork(server_use_device));
    expire("remote.crt");
    expect_refusal("certificate expired");
    server_stop();
}
END_TEST

START_TEST(credentials_are_private_and_are_kept)
{
    server_prepare();
    char *before = read_token();
    make_credentials(RIG_ARGS(".", "--tenant", "remote", "--tenant", "web"));
    char *after = read_token();
    ck_assert_str_eq(before, after);
    static const char *const secrets[] = { "ca.key", "server.key", "web.key", "web.token" };
    for (size_t i = 0; i < HGD_COUNT(secrets); i++) {
        struct stat status;
        ck_assert(stat(secrets[i], &status) == 0 && (status.st_mode & ACCESSPERMS) == 0600);
    }
    free(before);
    free(after);
}
END_TEST

/* 127.1 is loopback, but not by its text, so nothing leaves the machine if the guard is broken. */
START_TEST(plain_tcp_is_for_loopback)
{
    begin();
    server_set_url("tcp", "127.1", server_tcp_port);
    expect_refusal("HIPGRAPH_ALLOW_PLAINTEXT=1");
    static struct rig_output output;
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "run", "--private", "--backend", "cpu", "--listen",
                     "tcp://127.1:0", "--", "true"),
            &output);
    ck_assert_int_ne(output.status, 0);
    ck_has(output.err, "allow-plaintext");
    finish();
}
END_TEST

START_TEST(wrong_scheme_is_named)
{
    begin();
    server_set_url("tcp", "127.0.0.1", server_tls_port);
    expect_refusal("is the scheme right?");
    server_set_url("tls+tcp", "127.0.0.1", server_tcp_port);
    expect_refusal("is the scheme right?");
    finish();
}
END_TEST

/* The peers below speak the protocol by hand, without TLS. A process that has used nng cannot have
 * children that do, so each is a child itself. */

static nng_stream *raw;
static struct hgd_connection *peer;

static void connect_by_hand(uint16_t port)
{
    ck_assert_int_eq(hgd_tcp_dial(&(struct hgd_url){ false, "127.0.0.1", port }, 10000, &raw), 0);
    peer = hgd_connection_new(raw, NULL, NULL);
}

static void send_raw(const void *bytes, size_t n_bytes)
{
    nng_aio *aio;
    ck_assert_int_eq(nng_aio_alloc(&aio, NULL, NULL), 0);
    nng_aio_set_iov(aio, 1, &(nng_iov){ (void *)bytes, n_bytes });
    nng_stream_send(raw, aio);
    nng_aio_wait(aio);
    nng_aio_free(aio);
}

static void send_request(Hgd__Request request)
{
    request.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&hgd__request__descriptor);
    ck_assert(hgd_connection_send_message(peer, HGD_REMOTE_REQUEST, &request.base));
}

static const Hgd__Response *await_response(void)
{
    static uint8_t bytes[HGD_MAX_PACKET_BYTES];
    for (struct hgd_frame frame;;) {
        ck_assert(hgd_connection_receive(peer, &frame, sizeof frame) &&
                  frame.n_bytes <= sizeof bytes &&
                  hgd_connection_receive(peer, bytes, frame.n_bytes));
        if (frame.type == HGD_REMOTE_RESPONSE)
            return hgd__response__unpack(NULL, frame.n_bytes, bytes);
    }
}

static const Hgd__Response *ask(Hgd__Request request)
{
    send_request(request);
    return await_response();
}

static Hgd__Hello hello = HGD__HELLO__INIT;

static const Hgd__Response *greet(uint32_t version)
{
    connect_by_hand(server_tcp_port);
    hello.version = version;
    char *token = read_token();
    hello.token = (ProtobufCBinaryData){ strlen(token), (uint8_t *)token };
    return ask((Hgd__Request){ .kind_case = HGD__REQUEST__KIND_HELLO, .hello = &hello });
}

static void ask_for_memory(void)
{
    Hgd__CreateMemory wish = HGD__CREATE_MEMORY__INIT;
    wish.n_bytes = HGD_MAX_PIECE_BYTES;
    wish.host = true;
    send_request(
        (Hgd__Request){ .kind_case = HGD__REQUEST__KIND_CREATE_MEMORY, .create_memory = &wish });
}

static uint64_t greet_and_take_memory(void)
{
    ck_assert_ptr_nonnull(greet(HGD_PROTOCOL_VERSION)->welcome);
    ck_hip(ask((Hgd__Request){ .kind_case = HGD__REQUEST__KIND_OPEN_DEVICE })->error);
    ask_for_memory();
    const Hgd__Response *response = await_response();
    ck_hip(response->error);
    return response->address;
}

static void expect_hang_up(const char *cause)
{
    while (hgd_connection_receive(peer, &(char){ 0 }, 1))
        continue;
    server_expect_log(cause);
}

static void run_peer(void (*body)(void))
{
    begin();
    rig_join(rig_fork(body));
    finish();
}

static void come_from_the_future(void)
{
    const Hgd__Response *response = greet(77);
    char own[16];
    snprintf(own, sizeof own, " %d", HGD_PROTOCOL_VERSION);
    ck_assert(response->error && !response->welcome);
    ck_has(response->reason, " 77");
    ck_has(response->reason, own);
    hello.minor_version = HGD_PROTOCOL_MINOR + 1;
    ck_hip_eq(greet(HGD_PROTOCOL_VERSION)->error, hipErrorInsufficientDriver);
}

START_TEST(version_mismatch_names_both_versions)
{
    run_peer(come_from_the_future);
}
END_TEST

static void claim_a_session(void)
{
    const Hgd__Welcome *welcome = greet(HGD_PROTOCOL_VERSION)->welcome;
    hello.resumed_client = welcome->client;
    ck_has(greet(HGD_PROTOCOL_VERSION)->reason, "no such session");
    hello.resume_key = welcome->resume_key;
    hello.resume_key.data[0] ^= 1;
    ck_has(greet(HGD_PROTOCOL_VERSION)->reason, "no such session");
    hello.resume_key.data[0] ^= 1;
    ck_assert(rename("remote.token", "own.token") == 0 && link("other.token", "remote.token") == 0);
    ck_has(greet(HGD_PROTOCOL_VERSION)->reason, "no such session");
    ck_assert_int_eq(rename("own.token", "remote.token"), 0);
    ck_assert_uint_eq(greet(HGD_PROTOCOL_VERSION)->welcome->client, welcome->client);
}

START_TEST(resuming_needs_the_sessions_key_and_its_tenants_token)
{
    server_prepare();
    static struct rig_output output;
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "credentials", ".", "--tenant", "remote", "--tenant",
                     "other"),
            &output);
    write_file("hipgraphd.conf", output.out, strlen(output.out));
    server_start(NULL);
    rig_join(rig_fork(claim_a_session));
    server_stop();
}
END_TEST

static void send_bad_frames(void)
{
    connect_by_hand(server_tcp_port);
    send_raw(&(struct hgd_frame){ HGD_REMOTE_REQUEST, HGD_MAX_REMOTE_REQUEST_BYTES + 1 }, 8);
    expect_hang_up("its frame of type 1 cannot have 2049 bytes");
    connect_by_hand(server_tcp_port);
    send_raw(&(struct hgd_frame){ HGD_REMOTE_RING, 1 }, 8);
    expect_hang_up("does not begin with a hello");

    greet_and_take_memory();
    send_raw(&(struct hgd_frame){ HGD_REMOTE_WRITE, UINT32_MAX }, 8);
    expect_hang_up("its frame of type 5 cannot have 4294967295 bytes");
    greet_and_take_memory();
    send_raw(&(struct hgd_frame){ HGD_REMOTE_END, 4 }, 8);
    expect_hang_up("no known type");

    uint64_t last = greet_and_take_memory() + HGD_MAX_PIECE_BYTES - 1;
    hgd_connection_send(peer, HGD_REMOTE_WRITE, &last, sizeof last, "ab", 2);
    expect_hang_up("it writes outside its memory");
    struct hgd_fetch fetch = { greet_and_take_memory() + HGD_MAX_PIECE_BYTES - 1, .n_bytes = 2 };
    hgd_connection_send(peer, HGD_REMOTE_FETCH, &fetch, sizeof fetch, NULL, 0);
    expect_hang_up("it reads outside its memory");
}

START_TEST(oversized_or_misplaced_frame_ends_that_connection)
{
    run_peer(send_bad_frames);
}
END_TEST

static void write_after_release(void)
{
    greet_and_take_memory();
    ask_for_memory();
    const Hgd__Response *made = await_response();
    uint64_t address = made->address;
    const Hgd__Response *released = ask((Hgd__Request){
        .kind_case = HGD__REQUEST__KIND_RELEASE_MEMORY, .release_memory = made->memory });
    ck_assert_uint_eq(released->released_memory, made->memory);
    hgd_connection_send(peer, HGD_REMOTE_WRITE, &address, sizeof address, "ab", 2);
    expect_hang_up("it writes outside its memory");
}

START_TEST(released_memory_does_not_stay_in_the_gateway)
{
    run_peer(write_after_release);
}
END_TEST

static void never_authenticate(void)
{
    connect_by_hand(server_tls_port);
    /* The start of a TLS record that is as long as they come, and half of the rest. */
    static uint8_t record[8500] = { 22, 3, 1, 0x40, 0 };
    send_raw(record, sizeof record);
    expect_hang_up("its greeting is longer than 8192 bytes");
    connect_by_hand(server_tls_port);
    expect_hang_up("it has not finished its greeting in time");
}

START_TEST(stranger_gets_few_bytes_and_seconds)
{
    run_peer(never_authenticate);
}
END_TEST

/* It asks for far more than the sockets hold, and goes on sending heartbeats. */
static void never_read(void)
{
    struct hgd_fetch fetch = { greet_and_take_memory(), 1, .n_bytes = HGD_MAX_PIECE_BYTES };
    for (int i = 0; i < 1000; i++)
        ck_assert(hgd_connection_send(peer, HGD_REMOTE_FETCH, &fetch, sizeof fetch, NULL, 0));
    Hgd__Op op = HGD__OP__INIT;
    op.kind_case = HGD__OP__KIND_EMPTY;
    Hgd__Submit submit = HGD__SUBMIT__INIT;
    submit.op = &op;
    Hgd__Command command = HGD__COMMAND__INIT;
    command.kind_case = HGD__COMMAND__KIND_SUBMIT;
    command.submit = &submit;
    uint8_t bytes[64];
    struct {
        uint64_t position;
        struct hgd_frame frame;
    } head = { 0, { HGD_FRAME_COMMAND, (uint32_t)hgd__command__pack(&command, bytes) } };
    ck_assert(
        hgd_connection_send(peer, HGD_REMOTE_RING, &head, sizeof head, bytes, head.frame.n_bytes));
    while (hgd_connection_send(peer, HGD_REMOTE_BEAT, NULL, 0, NULL, 0))
        usleep(100000);
    server_expect_log("it has read nothing for " TIMEOUT " s");
}

START_TEST(reader_that_stalls_is_cut_off)
{
    run_peer(never_read);
}
END_TEST

START_TEST(a_hosts_silent_connections_keep_no_client_out)
{
    /* The gateway then holds a quarter as many strangers. */
    int silent[160];
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 256, 256 }), 0);
    server_prepare();
    server_start(NULL);
    struct sockaddr_in to = { AF_INET, htons(server_tls_port), { htonl(INADDR_LOOPBACK) }, { 0 } };
    for (size_t i = 0; i < HGD_COUNT(silent); i++) {
        silent[i] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        ck_assert(silent[i] >= 0 && connect(silent[i], (struct sockaddr *)&to, sizeof to) == 0);
    }
    server_expect_log("its host has too many connections that have not said hello");
    rig_join(rig_fork(server_use_device));
    server_stop();
}
END_TEST

static void run_through_proxy(void (*body)(void))
{
    begin();
    proxy = server_add_proxy();
    rig_join(rig_fork(body));
    ck_assert_uint_eq(proxy->n_connections, 1);
    finish();
}

static void *host, *device;

static void prepare_transfer(void)
{
    host = calloc(1, TRANSFER_BYTES);
    ck_hip(hipMalloc(&device, TRANSFER_BYTES));
    ck_hip(hipMemset(device, 7, TRANSFER_BYTES));
    ck_hip(hipDeviceSynchronize());
    rig_stderr_begin();
}

static void read_slowly(void)
{
    prepare_transfer();
    proxy->delay_ns = 200 * HGD_NS_PER_MS;
    ck_hip(hipMemcpy(host, device, TRANSFER_BYTES, hipMemcpyDeviceToHost));
    ck_assert(*(char *)host == 7 && memcmp(host, (char *)host + 1, TRANSFER_BYTES - 1) == 0);
}

/* The proxy holds 4 MiB at most, so this takes longer than the timeout. */
START_TEST(reader_that_is_only_slow_gets_its_data)
{
    run_through_proxy(read_slowly);
}
END_TEST

static void expect_loss(hipError_t err, const char *cause)
{
    ck_hip_eq(err, hipErrorDeinitialized);
    ck_hip_eq(hipDeviceSynchronize(), hipErrorDeinitialized);
    ck_has(rig_stderr_end(), cause);
    ck_eventually(server_count_clients() == 1);
}

static void fall_silent(void)
{
    prepare_transfer();
    proxy->up.is_held = proxy->down.is_held = true;
    expect_loss(hipMemcpy(device, host, TRANSFER_BYTES, hipMemcpyHostToDevice),
                "it has been silent for " TIMEOUT " s");
    server_expect_log("it has been silent for " TIMEOUT " s");
}

/* The other client is idle for as long, and its heartbeats keep it. */
START_TEST(silent_peer_is_found_by_both_ends)
{
    run_through_proxy(fall_silent);
}
END_TEST

static void lose_upload(void)
{
    prepare_transfer();
    proxy->up.cut_at_bytes = TRANSFER_BYTES / 5;
    expect_loss(hipMemcpy(device, host, TRANSFER_BYTES, hipMemcpyHostToDevice), "is lost");
}

START_TEST(link_cut_in_an_upload_ends_that_session)
{
    run_through_proxy(lose_upload);
}
END_TEST

static void lose_download(void)
{
    prepare_transfer();
    proxy->down.cut_at_bytes = TRANSFER_BYTES - HGD_MIB;
    expect_loss(hipMemcpy(host, device, TRANSFER_BYTES, hipMemcpyDeviceToHost), "is lost");
}

START_TEST(link_cut_in_a_download_ends_that_session)
{
    run_through_proxy(lose_download);
}
END_TEST

static void use_closed_connection(void)
{
    connect_by_hand(server_tcp_port);
    hgd_connection_close(peer, "the test is done with it");
    ck_assert(!hgd_connection_send(peer, HGD_REMOTE_BEAT, NULL, 0, NULL, 0));
    ck_assert(!hgd_connection_receive(peer, &(char){ 0 }, 1));
}

START_TEST(closed_connection_blocks_no_one)
{
    run_peer(use_closed_connection);
}
END_TEST

static void lose_gateway(void)
{
    prepare_transfer();
    kill((pid_t)server_number("gateway", "pid"), SIGKILL);
    ck_hip_eq(hipMemcpy(host, device, TRANSFER_BYTES, hipMemcpyDeviceToHost),
              hipErrorDeinitialized);
}

START_TEST(killed_gateway_comes_back_on_its_port)
{
    server_prepare();
    server_start(NULL);
    rig_join(rig_fork(lose_gateway));
    setenv("HIPGRAPH_WAIT", "30", true);
    rig_join(rig_fork(server_use_device));
    server_stop();
}
END_TEST

RIG_UNIT_MAIN(wrong_token_is_refused_and_no_token_is_logged, untrusted_certificate_is_refused,
              wrong_host_name_is_refused, wrong_address_is_refused, expired_certificate_is_refused,
              client_certificates_can_be_required, credentials_are_private_and_are_kept,
              plain_tcp_is_for_loopback, wrong_scheme_is_named,
              version_mismatch_names_both_versions,
              resuming_needs_the_sessions_key_and_its_tenants_token,
              oversized_or_misplaced_frame_ends_that_connection,
              released_memory_does_not_stay_in_the_gateway, stranger_gets_few_bytes_and_seconds,
              reader_that_stalls_is_cut_off, a_hosts_silent_connections_keep_no_client_out,
              reader_that_is_only_slow_gets_its_data, silent_peer_is_found_by_both_ends,
              link_cut_in_an_upload_ends_that_session, link_cut_in_a_download_ends_that_session,
              closed_connection_blocks_no_one, killed_gateway_comes_back_on_its_port)
