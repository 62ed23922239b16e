#include "daemon/gateway/client_frames.h"

#include "proto/packet.h"

#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <sys/eventfd.h>

#define RING_CHUNK_BYTES (32 * HGD_KIB)
/* A client keeps about so much, besides what is on its way. A frame counts as the second besides.
 */
#define ACK_BYTES (256 * HGD_KIB)
#define FRAME_BYTES 64

bool hgd_remote_client_expel(struct hgd_remote_client *client, const char *cause)
{
    if (client->session)
        hgd_session_fail(client->session, hipErrorDeinitialized);
    return hgd_connection_close(client->connection, "%s", cause);
}

bool hgd_remote_client_release(struct hgd_remote_client *client, uint64_t memory)
{
    return hgd_staging_remove(&client->staging, memory) ||
           hgd_remote_client_expel(client, "it releases memory that it is still to read");
}

static Hgd__Request *receive_request(struct hgd_remote_client *client, uint32_t n_bytes,
                                     struct hgd_unpack_arena *arena)
{
    uint8_t bytes[HGD_MAX_REMOTE_REQUEST_BYTES];
    if (!hgd_connection_receive(client->connection, bytes, n_bytes))
        return NULL;
    ProtobufCMessage *request =
        hgd_unpack_arena_read(arena, &hgd__request__descriptor, bytes, n_bytes);
    if (!request)
        hgd_remote_client_expel(client, "it sent a request that cannot be read");
    return (Hgd__Request *)request;
}

/* A supervisor that has hung up is another thread's concern. */
static bool take_request(struct hgd_remote_client *client, uint32_t n_bytes)
{
    struct hgd_unpack_arena arena = { 0 };
    const Hgd__Request *request = receive_request(client, n_bytes, &arena);
    bool works = request && (request->kind_case != HGD__REQUEST__KIND_RELEASE_MEMORY ||
                             hgd_remote_client_release(client, request->release_memory));
    if (works)
        (void)hgd_packet_send(client->socket, &request->base, NULL);
    hgd_unpack_arena_clear(&arena);
    return works;
}

static bool has_room(const void *arg)
{
    const struct hgd_remote_client *client = arg;
    return client->writer.position - atomic_load(&client->session->ring.n_read) < HGD_RING_BYTES ||
           atomic_load(&client->session->error) || client->is_over;
}

/* A full ring holds up the connection, and so the client. */
static bool take_ring(struct hgd_remote_client *client, uint32_t n_bytes)
{
    uint64_t position;
    if (!hgd_connection_receive(client->connection, &position, sizeof position))
        return false;
    n_bytes -= sizeof position;
    /* An earlier connection may have brought some of it. */
    uint64_t n_known = client->writer.position - position;
    if (n_known > n_bytes && !atomic_load(&client->session->error))
        return hgd_remote_client_expel(client, "it skips a part of its ring");
    uint8_t bytes[RING_CHUNK_BYTES];
    for (size_t n_chunk; n_bytes > 0; n_bytes -= n_chunk) {
        n_chunk = HGD_MIN(n_bytes, sizeof bytes);
        if (!hgd_connection_receive(client->connection, bytes, n_chunk))
            return false;
        size_t n = HGD_MIN(n_known, n_chunk);
        for (n_known -= n; n < n_chunk && !atomic_load(&client->session->error);) {
            if (client->is_over)
                return false;
            n += hgd_ring_write(&client->writer, bytes + n, n_chunk - n);
            if (hgd_ring_publish(&client->writer))
                eventfd_write(client->doorbell, 1);
            if (n < n_chunk)
                hgd_futex_wait(&client->session->futex, has_room, client, 0);
        }
    }
    return true;
}

static bool take_write(struct hgd_remote_client *client, uint32_t n_bytes)
{
    uint64_t address;
    if (!hgd_connection_receive(client->connection, &address, sizeof address))
        return false;
    struct hgd_staging_slice slice;
    if (!hgd_staging_find(&client->staging, address, n_bytes - sizeof address, &slice))
        return hgd_remote_client_expel(client, "it writes outside its memory");
    bool has_come = hgd_connection_receive(client->connection, slice.bytes, slice.n_bytes);
    hgd_staging_slice_fini(&slice);
    return has_come;
}

static bool take_fetch(struct hgd_remote_client *client, uint32_t n_bytes)
{
    struct hgd_fetch fetch;
    if (!hgd_connection_receive(client->connection, &fetch, n_bytes))
        return false;
    const char *mistake = hgd_staging_add_fetch(&client->staging, &fetch);
    return !mistake || hgd_remote_client_expel(client, mistake);
}

static bool take_position(struct hgd_remote_client *client,
                          const char *(*take)(struct hgd_staging *, struct hgd_print_position))
{
    struct hgd_print_position position;
    if (!hgd_connection_receive(client->connection, &position, sizeof position))
        return false;
    const char *mistake = take(&client->staging, position);
    return !mistake || hgd_remote_client_expel(client, mistake);
}

static bool take_watch(struct hgd_remote_client *client, uint32_t n_bytes)
{
    (void)n_bytes;
    return take_position(client, hgd_staging_add_watch);
}

static bool take_release(struct hgd_remote_client *client, uint32_t n_bytes)
{
    (void)n_bytes;
    return take_position(client, hgd_staging_release_words);
}

static bool take_ready(struct hgd_remote_client *client, uint32_t n_bytes)
{
    if (client->is_ready)
        return hgd_remote_client_expel(client, "it says twice that it is ready");
    return client->is_ready =
               hgd_connection_receive(client->connection, &client->n_replies, n_bytes);
}

static bool take_beat(struct hgd_remote_client *client, uint32_t n_bytes)
{
    (void)client, (void)n_bytes;
    return true;
}

static bool take_bye(struct hgd_remote_client *client, uint32_t n_bytes)
{
    (void)n_bytes;
    hgd_session_fail(client->session, hipErrorDeinitialized);
    return hgd_connection_hang_up(client->connection);
}

#define EXACTLY(type) sizeof(type), sizeof(type)
static const struct {
    bool (*take)(struct hgd_remote_client *client, uint32_t n_bytes);
    uint32_t min_bytes, max_bytes;
} frame_types[] = {
    [HGD_REMOTE_REQUEST] = { take_request, 0, HGD_MAX_REMOTE_REQUEST_BYTES },
    [HGD_REMOTE_BEAT] = { take_beat, 0, 0 },
    [HGD_REMOTE_RING] = { take_ring, sizeof(uint64_t) + 1, sizeof(uint64_t) + HGD_RING_BYTES },
    [HGD_REMOTE_WRITE] = { take_write, sizeof(uint64_t) + 1,
                           sizeof(uint64_t) + HGD_MAX_PIECE_BYTES },
    [HGD_REMOTE_FETCH] = { take_fetch, EXACTLY(struct hgd_fetch) },
    [HGD_REMOTE_WATCH] = { take_watch, EXACTLY(struct hgd_print_position) },
    [HGD_REMOTE_RELEASE] = { take_release, EXACTLY(struct hgd_print_position) },
    [HGD_REMOTE_READY] = { take_ready, EXACTLY(uint64_t) },
    [HGD_REMOTE_BYE] = { take_bye, 0, 0 },
};

static bool receive_header(struct hgd_remote_client *client, struct hgd_frame *frame)
{
    if (!hgd_connection_receive(client->connection, frame, sizeof *frame))
        return false;
    if (!client->session && frame->type != HGD_REMOTE_REQUEST)
        return hgd_remote_client_expel(
            client, "it does not begin with a hello; do both ends use the same scheme?");
    if (frame->type >= HGD_COUNT(frame_types) || !frame_types[frame->type].take)
        return hgd_remote_client_expel(client, "it sent a frame of no known type");
    if (frame->n_bytes >= frame_types[frame->type].min_bytes &&
        frame->n_bytes <= frame_types[frame->type].max_bytes)
        return true;
    char cause[64];
    snprintf(cause, sizeof cause, "its frame of type %u cannot have %u bytes", frame->type,
             frame->n_bytes);
    return hgd_remote_client_expel(client, cause);
}

Hgd__Request *hgd_client_frames_receive_first(struct hgd_remote_client *client,
                                              struct hgd_unpack_arena *arena)
{
    struct hgd_frame frame;
    return receive_header(client, &frame) ? receive_request(client, frame.n_bytes, arena) : NULL;
}

bool hgd_client_frames_take(struct hgd_remote_client *client)
{
    struct hgd_frame frame;
    if (!receive_header(client, &frame) || !frame_types[frame.type].take(client, frame.n_bytes))
        return false;
    if (!hgd_remote_is_counted(frame.type))
        return true;
    uint64_t n_frames = ++client->session->n_remote_frames;
    client->n_unacknowledged_bytes += FRAME_BYTES + frame.n_bytes;
    if (client->n_unacknowledged_bytes < ACK_BYTES)
        return true;
    client->n_unacknowledged_bytes = 0;
    return hgd_connection_send(client->connection, HGD_REMOTE_ACK, &n_frames, sizeof n_frames, NULL,
                               0);
}
