#include "daemon/supervisor/memory/export.h"

#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/descriptors.h"
#include "daemon/supervisor/tenant/quota.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

struct export
{
    uv_poll_t poll;
    int socket;
    struct hgd_tenant *tenant;
    struct hgd_charge charge;
    struct hgd_allocation *allocation;
};

static void export_free(struct export *export)
{
    hgd_state_close(export->socket);
    export->tenant->n_descriptors--;
    hgd_charge_refund(&export->charge);
    free(export);
}

static void on_closed(uv_handle_t *poll)
{
    export_free((struct export *)poll);
}

/* A holder has no reason to write, and a descriptor that it sent here could keep itself open. */
static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    const struct export *export = (struct export *)poll;
    hgd_state_remove(HGD_STATE_KEY(EXPORT, (uint64_t)export->socket, 0));
    hgd_allocation_unref(export->allocation);
    uv_close((uv_handle_t *)poll, on_closed);
}

bool hgd_export_watch(struct hgd_client_info *client, struct hgd_allocation *allocation, int socket)
{
    struct export *export = malloc(sizeof *export);
    if (!export) {
        close(socket);
        return false;
    }
    *export =
        (struct export){ .socket = socket, .tenant = client->tenant, .allocation = allocation };
    export->tenant->n_descriptors++; /* It costs a descriptor, as they do. */
    if (!hgd_quota_take(&export->charge, client, HGD_LIMIT_HANDLES, 0, 1) ||
        uv_poll_init(uv_default_loop(), &export->poll, socket) < 0) {
        export_free(export);
        return false;
    }
    allocation->n_refs++;
    uv_poll_start(&export->poll, UV_READABLE | UV_DISCONNECT, on_readable);
    uv_unref((uv_handle_t *)&export->poll);
    hgd_state_put_number(HGD_STATE_KEY(EXPORT, (uint64_t)socket, 0), allocation->id, socket);
    return true;
}

hipError_t hgd_export_new(struct hgd_client_info *client, struct hgd_allocation *allocation,
                          int *fd)
{
    int ends[2];
    if (!hgd_descriptors_afford(client, HGD_LIMIT_HANDLES, 1) ||
        !hgd_allocation_share(allocation) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return hipErrorOutOfMemory;
    bool has_key = send(ends[0], allocation->ipc_key, HGD_IPC_KEY_BYTES, MSG_DONTWAIT) > 0;
    if (!hgd_export_watch(client, allocation, ends[0]) || !has_key) {
        close(ends[1]);
        return hipErrorOutOfMemory;
    }
    allocation->exporter = client->id;
    *fd = ends[1];
    return hipSuccess;
}
