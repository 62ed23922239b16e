/* A pool is a set of clients that may share workers, and so address spaces. By default a tenant's
 * clients are one, and take turns. In a pool that someone has named, they run side by side. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/supervisor/tenant/client_info.h"

#include <sys/queue.h>

struct hgd_pool {
    char name[HGD_MAX_NAME_BYTES + HGD_MAX_POOL_NAME_BYTES + 2];
    const struct hgd_tenant *tenant; /* NULL if tenants share it. */
    enum hgd_pool_kind {
        HGD_POOL_TURNS,
        HGD_POOL_OF_SETTINGS, /* Side by side, by the tenant's `pool` key. */
        HGD_POOL_OF_CLIENTS,  /* Side by side, by the clients' hellos. */
        HGD_POOL_PRIVATE,     /* For one client. */
    } kind;
    size_t n_refs; /* Its clients', and its workers' until they have exited. */
    LIST_HEAD(, hgd_client) clients;
    LIST_HEAD(, hgd_worker_process) workers; /* That are not lost. */
    LIST_HEAD(, hgd_kept_code) codes;
    uint64_t fault_ms; /* When its last fault was, or 0. */
    LIST_ENTRY(hgd_pool) link;
};

LIST_HEAD(hgd_pool_list, hgd_pool);
extern struct hgd_pool_list hgd_pools;

/* A reference to the pool of a client that asks for `wanted`, which may be empty. NULL if memory
 * ran out. */
struct hgd_pool *hgd_pool_for(const struct hgd_client_info *client, const char *wanted);
/* The same for the pool with that name, tenant and kind. The rest of `draft` is zero. */
struct hgd_pool *hgd_pool_like(const struct hgd_pool *draft);
/* Accepts NULL. */
void hgd_pool_unref(struct hgd_pool *pool);

static inline bool hgd_pool_runs_side_by_side(const struct hgd_pool *pool)
{
    return pool->kind == HGD_POOL_OF_SETTINGS || pool->kind == HGD_POOL_OF_CLIENTS;
}

/* For the `pool` key's value: the same for the same name, and 0 unless tenants can share it. */
uint32_t hgd_pool_number(const char *name);
