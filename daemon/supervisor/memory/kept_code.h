/* The compiled code of clients' modules, which workers hand over for their successors. A pool has
 * each piece once, and trusts only its own workers' copies. */
#pragma once

#include "daemon/supervisor/tenant/pool.h"
#include "daemon/supervisor/worker/worker_request.h"
#include "proto/packet.h"
#include "proto/protocol.h"
#include "proto/worker.pb-c.h"

struct hgd_kept_code {
    uint32_t device;
    uint8_t hash[HGD_HASH_BYTES];
    int fd;
    struct hgd_tenant *payer;
    size_t n_refs;
    LIST_ENTRY(hgd_kept_code) link;
};

/* One client's. */
struct hgd_kept_codes {
    uint64_t client;
    struct hgd_kept_code **by_module;
    size_t capacity;
    bool is_incomplete; /* Some could not be kept. */
    bool uses_blas;
};

/* Fills in the next request that gives a worker this code, and returns false if there is none.
 * `*cursor` starts at 0. The request's descriptor is the code's own. */
bool hgd_kept_codes_next_request(const struct hgd_kept_codes *codes, uint64_t *cursor,
                                 struct hgd_worker_request *request, uint64_t client);

/* Follows a notice to keep or drop code. May take a descriptor. */
void hgd_kept_codes_update(struct hgd_kept_codes *codes, struct hgd_client_info *client,
                           struct hgd_pool *pool, const Hgd__Notice *notice, struct hgd_fds *fds);
/* Makes all of it that device's. After a failure, only some is. */
bool hgd_kept_codes_move(struct hgd_kept_codes *codes, struct hgd_client_info *client,
                         struct hgd_pool *pool, uint32_t device);
void hgd_kept_codes_fini(struct hgd_kept_codes *codes);
