#include "daemon/supervisor/request/handshake.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/client/placement.h"
#include "daemon/supervisor/tenant/descriptors.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "daemon/supervisor/tenant/quota.h"

#include "daemon/supervisor/client/migration.h"
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define RESERVED_AHEAD_BYTES (2 * HGD_GIB)
#define NO_RESOURCES "the daemon has no memory or descriptors left"

static void refuse(struct hgd_client *client, hipError_t err, const char *reason)
{
    if (client->socket >= 0)
        hgd_event_log_add(HGD_EVENT_REFUSAL, &client->info, "it is refused: %s", reason);
    hgd_client_finish(client, err, reason);
    hgd_client_end(client, err);
}

struct shown_device {
    Hgd__Device message;
    hipDeviceProp_t props;
};

static Hgd__Device *show(const struct hgd_client *client, uint32_t ordinal,
                         struct shown_device *out)
{
    out->message = *hgd_machine->devices[ordinal];
    hgd_machine_device_props(ordinal, &out->props);
    out->message.capacity_bytes = out->props.totalGlobalMem;
    out->props.totalGlobalMem =
        HGD_MIN(out->props.totalGlobalMem, hgd_program_memory_limit(&client->info));
    out->message.props = (ProtobufCBinaryData){ sizeof out->props, (uint8_t *)&out->props };
    out->message.ordinal = ordinal;
    return &out->message;
}

static Hgd__Welcome welcome_for(struct hgd_client *client)
{
    Hgd__Welcome welcome = HGD__WELCOME__INIT;
    welcome.version = HGD_PROTOCOL_VERSION;
    welcome.minor_version = HGD_PROTOCOL_MINOR;
    welcome.client = client->info.id;
    if (*client->info.origin) {
        welcome.resume_key = (ProtobufCBinaryData){ HGD_RESUME_KEY_BYTES, client->resume_key };
        welcome.reconnect_ms = (uint32_t)hgd_config.reconnect_timeout_ms;
    }
    return welcome;
}

static void send_welcome(struct hgd_client *client)
{
    static struct shown_device shown[HGD_MAX_DEVICES];
    Hgd__Device *list[HGD_MAX_DEVICES];
    if (*client->info.origin)
        randombytes_buf(client->resume_key, HGD_RESUME_KEY_BYTES);
    Hgd__Welcome welcome = welcome_for(client);
    welcome.devices = list;
    for (size_t i = 0; i < client->devices.n; i++)
        list[welcome.n_devices++] = show(client, client->devices.at[i], &shown[i]);
    Hgd__Reserve ahead = HGD__RESERVE__INIT;
    ahead.n_bytes = RESERVED_AHEAD_BYTES;
    /* Without it, the client asks when it needs addresses. */
    if (!hgd_client_memory_reserve(&client->memory, &ahead, false, &welcome.reserved_address))
        welcome.reserved_bytes = ahead.n_bytes;
    Hgd__Response response = HGD__RESPONSE__INIT;
    response.welcome = &welcome;
    client->is_admitted = true;
    struct hgd_fds fds = client->session_fds;
    fds.n = 2;
    hgd_client_respond(client, &response, &fds);
    hgd_event_log_add(HGD_EVENT_CONNECT, &client->info, "it has joined pool %s",
                      client->pool->name);
}

static void on_placed(struct hgd_client *client, hipError_t err, const char *reason)
{
    if (err)
        refuse(client, err, reason);
    else
        send_welcome(client);
}

static bool make_session(struct hgd_client *client)
{
    size_t n_bytes = sizeof *client->session;
    int memory = hgd_sealed_memfd("hipgraph-session", n_bytes);
    int doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int journal = memfd_create("hipgraph-journal", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct hgd_fds fds = { { memory, doorbell, journal }, 3 };
    if (memory >= 0 && doorbell >= 0 && fcntl(journal, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        return hgd_client_set_session(client, fds);
    hgd_fds_close(&fds);
    return false;
}

/* Returns NULL, or why not. */
static const char *reserve_exactly(struct hgd_client *client, const Hgd__Reserve *args)
{
    uint64_t address;
    client->info.refusal = NULL;
    if (hgd_client_memory_reserve(&client->memory, args, true, &address) || address != args->hint)
        return client->info.refusal ?: "the addresses that it wants cannot be had";
    return NULL;
}

/* Memory cannot move, so a client whose addresses are near another's, or are for host memory, gets
 * the arena and a worker to itself. */
static const char *find_place(struct hgd_client *client, const Hgd__Hello *hello)
{
    if (hello->n_wanted > HGD_MAX_WANTED)
        return "it wants too many ranges of addresses";
    const char *why = NO_RESOURCES;
    for (int alone = 0; alone <= 1; alone++) {
        hgd_client_memory_clear(&client->memory);
        client->memory.allocator = hgd_address_allocator_new(
            &client->info,
            (struct hgd_address_options){ .is_alone = alone, .is_low = hello->low_addresses });
        why = client->memory.allocator ? NULL : NO_RESOURCES;
        for (size_t i = 0; i < hello->n_wanted && !why; i++)
            why = reserve_exactly(client, hello->wanted[i]);
        client->info.has_own_arena = alone;
        if (!why)
            break;
    }
    return why;
}

static const char *admit(struct hgd_client *client, const Hgd__Hello *hello)
{
    if (!hgd_quota_take(&client->charge, &client->info, HGD_LIMIT_CLIENTS, 0, 1) ||
        !hgd_descriptors_afford(&client->info, HGD_LIMIT_CLIENTS, 0))
        return client->info.refusal;
    const char *why =
        hgd_program_memory_init(&client->info) ? find_place(client, hello) : NO_RESOURCES;
    if (why)
        return why;
    client->devices = hgd_tenant_devices(client->info.tenant);
    if (client->devices.n == 1)
        hgd_client_use_device(client, client->devices.at[0]);
    return make_session(client) && hgd_placement_join_pool(client) ? NULL : NO_RESOURCES;
}

/* The client's first piece of host memory with a greater id, or NULL. */
static const struct hgd_allocation *next_host_memory(const struct hgd_client *client, uint64_t id)
{
    for (struct hgd_range *at;
         id < UINT64_MAX && (at = hgd_ranges_next(&client->memory.handles, id + 1));
         id = at->address) {
        const struct hgd_allocation *allocation = ((struct hgd_client_handle *)at)->allocation;
        if (allocation->is_host && allocation->exists)
            return allocation;
    }
    return NULL;
}

static void resume(struct hgd_client *newcomer, const Hgd__Hello *hello)
{
    struct hgd_client *client = hgd_client_find(hello->resumed_client);
    if (!client || !client->is_admitted || client->socket < 0 || !*client->info.origin ||
        !*newcomer->info.origin || client->info.tenant != newcomer->info.tenant ||
        hello->resume_key.len != HGD_RESUME_KEY_BYTES ||
        sodium_memcmp(hello->resume_key.data, client->resume_key, HGD_RESUME_KEY_BYTES) != 0) {
        refuse(newcomer, hipErrorDeinitialized, "the daemon has no such session");
        return;
    }
    Hgd__Response response = HGD__RESPONSE__INIT;
    const struct hgd_allocation *allocation = next_host_memory(client, hello->known_memory);
    if (allocation) {
        response.memory = allocation->id;
        response.address = allocation->address;
        response.n_bytes = allocation->n_bytes;
        hgd_client_respond(newcomer, &response, &(struct hgd_fds){ { allocation->pieces->fd }, 1 });
        return;
    }
    Hgd__Welcome welcome = welcome_for(client);
    response.welcome = &welcome;
    struct hgd_fds fds = client->session_fds;
    fds.n = 2;
    hgd_client_respond(newcomer, &response, &fds);
    if (newcomer->socket >= 0) {
        hgd_client_reconnect(client, newcomer);
        hgd_event_log_add(HGD_EVENT_CONNECT, &client->info, "it has come back");
    }
}

void hgd_request_hello(struct hgd_client *client, const Hgd__Hello *hello)
{
    snprintf(client->info.program, sizeof client->info.program, "%s", hello->program);
    if (hello->version != HGD_PROTOCOL_VERSION || hello->minor_version > HGD_PROTOCOL_MINOR) {
        char reason[160];
        snprintf(reason, sizeof reason,
                 "the client library speaks protocol version %u.%u, but hipgraphd " HGD_VERSION
                 " speaks version %u.%u",
                 hello->version, hello->minor_version, HGD_PROTOCOL_VERSION, HGD_PROTOCOL_MINOR);
        refuse(client, hipErrorInsufficientDriver, reason);
        return;
    }
    if (!client->info.tenant) {
        client->info.tenant = hgd_tenant_by_token(hello->token.data, hello->token.len);
        if (!client->info.tenant) {
            refuse(client, hipErrorNoDevice, "no tenant has the token in HIPGRAPH_TOKEN_FILE");
            return;
        }
        client->info.tenant->n_connections++;
    }
    if (hello->resumed_client) {
        resume(client, hello);
        return;
    }
    const char *mistake = hgd_pool_name_parse(hello->pool, client->pool_name);
    if (mistake) {
        char reason[160];
        snprintf(reason, sizeof reason, "the name of its pool is wrong: %s", mistake);
        refuse(client, hipErrorInvalidValue, reason);
        return;
    }
    Hgd__ProgramLimits *limits = &client->info.limits;
    hgd__program_limits__init(limits);
    if (hello->limits) {
        limits->memory = hello->limits->memory;
        limits->weight = HGD_MIN(hello->limits->weight, (uint32_t)HGD_MAX_WEIGHT);
        limits->priority = (hello->limits->priority > 0) - (hello->limits->priority < 0);
    }
    client->swap.turn_ms = uv_now(uv_default_loop());
    const char *why = admit(client, hello);
    if (why)
        refuse(client, hipErrorOutOfMemory, why);
    else
        hgd_migration_place(client, on_placed);
}
