#include "daemon/supervisor/memory/kept_code.h"

#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/descriptors.h"
#include "daemon/supervisor/tenant/tenant.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void unref(struct hgd_kept_code *code)
{
    if (!code || --code->n_refs > 0)
        return;
    LIST_REMOVE(code, link);
    hgd_state_close(code->fd);
    code->payer->n_descriptors--;
    free(code);
}

static struct hgd_kept_code *find_or_add(struct hgd_client_info *client, struct hgd_pool *pool,
                                         const Hgd__Code *message, struct hgd_fds *fds)
{
    if (message->hash.len != HGD_HASH_BYTES)
        return NULL;
    struct hgd_kept_code *code;
    LIST_FOREACH(code, &pool->codes, link)
        if (code->device == message->device &&
            memcmp(code->hash, message->hash.data, HGD_HASH_BYTES) == 0)
            return code;
    code = fds->n > 0 && hgd_descriptors_afford(client, HGD_LIMIT_CODE, 1) ? malloc(sizeof *code)
                                                                           : NULL;
    if (!code)
        return NULL;
    client->tenant->n_descriptors++;
    *code = (struct hgd_kept_code){ .device = message->device,
                                    .fd = fds->fd[0],
                                    .payer = client->tenant };
    fds->fd[0] = -1;
    memcpy(code->hash, message->hash.data, HGD_HASH_BYTES);
    LIST_INSERT_HEAD(&pool->codes, code, link);
    return code;
}

/* Accepts NULL. */
static void set(struct hgd_kept_codes *codes, size_t module, struct hgd_kept_code *code)
{
    struct hgd_state_key key = HGD_STATE_KEY(CODE, codes->client, module);
    if (code) {
        Hgd__Code message = HGD__CODE__INIT;
        message.device = code->device;
        message.hash = (ProtobufCBinaryData){ HGD_HASH_BYTES, code->hash };
        hgd_state_put(key, &message.base, &(struct hgd_fds){ { code->fd }, 1 });
        code->n_refs++;
    } else if (codes->by_module[module]) {
        hgd_state_remove(key);
    }
    unref(codes->by_module[module]);
    codes->by_module[module] = code;
}

void hgd_kept_codes_update(struct hgd_kept_codes *codes, struct hgd_client_info *client,
                           struct hgd_pool *pool, const Hgd__Notice *notice, struct hgd_fds *fds)
{
    bool has_slot = notice->module < HGD_MAX_MODULES &&
                    HGD_RESERVE(codes->by_module, codes->capacity, (size_t)notice->module + 1);
    struct hgd_kept_code *code =
        has_slot && notice->code ? find_or_add(client, pool, notice->code, fds) : NULL;
    codes->is_incomplete |= notice->code && !code;
    if (has_slot)
        set(codes, notice->module, code);
}

bool hgd_kept_codes_move(struct hgd_kept_codes *codes, struct hgd_client_info *client,
                         struct hgd_pool *pool, uint32_t device)
{
    for (size_t i = 0; i < codes->capacity; i++) {
        struct hgd_kept_code *old = codes->by_module[i];
        if (!old)
            continue;
        Hgd__Code message = { .device = device, .hash = { HGD_HASH_BYTES, old->hash } };
        int fd = fcntl(old->fd, F_DUPFD_CLOEXEC, 0);
        struct hgd_fds fds = { { fd }, fd >= 0 };
        struct hgd_kept_code *code = find_or_add(client, pool, &message, &fds);
        hgd_fds_close(&fds);
        if (!code)
            return false;
        set(codes, i, code);
    }
    return true;
}

void hgd_kept_codes_fini(struct hgd_kept_codes *codes)
{
    for (size_t i = 0; i < codes->capacity; i++)
        set(codes, i, NULL);
    free((void *)codes->by_module);
}

bool hgd_kept_codes_next_request(const struct hgd_kept_codes *codes, uint64_t *cursor,
                                 struct hgd_worker_request *request, uint64_t client)
{
    if (*cursor == 0 && codes->uses_blas) {
        *cursor = 1;
        hgd_worker_request_init(request, HGD__WORKER_REQUEST__KIND_LOAD_BLAS, client)->load_blas =
            true;
        return true;
    }
    const struct hgd_kept_code *code = NULL;
    for (*cursor = HGD_MAX(*cursor, 1); !code && *cursor <= codes->capacity; ++*cursor)
        code = codes->by_module[*cursor - 1];
    if (!code)
        return false;
    Hgd__Code *message =
        hgd_worker_request_init(request, HGD__WORKER_REQUEST__KIND_ADD_CODE, client)->add_code;
    message->device = code->device;
    message->hash = (ProtobufCBinaryData){ sizeof code->hash, request->hash };
    memcpy(request->hash, code->hash, sizeof code->hash);
    request->fds = (struct hgd_fds){ { code->fd }, 1 };
    return true;
}
