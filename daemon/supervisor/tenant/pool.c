#include "daemon/supervisor/tenant/pool.h"

#include "daemon/supervisor/tenant/tenant.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct hgd_pool_list hgd_pools;

static bool is_for_many_tenants(const char *name)
{
    return *name && strcmp(name, HGD_POOL_PER_CLIENT) != 0 &&
           strcmp(name, HGD_POOL_PER_TENANT) != 0;
}

/* No client can leave the operator's `per-client`. */
static struct hgd_pool describe(const struct hgd_client_info *client, const char *wanted)
{
    const struct hgd_tenant *tenant = client->tenant;
    const char *set = tenant->policy.pool;
    struct hgd_pool pool = { .tenant = tenant };
    if (strcmp(set, HGD_POOL_PER_CLIENT) == 0 || strcmp(wanted, HGD_POOL_PER_CLIENT) == 0) {
        pool.kind = HGD_POOL_PRIVATE;
        snprintf(pool.name, sizeof pool.name, "%s/%" PRIu64, tenant->name, client->id);
    } else if (*wanted && strcmp(wanted, set) != 0) {
        pool.kind = HGD_POOL_OF_CLIENTS;
        snprintf(pool.name, sizeof pool.name, "%s/%s", tenant->name, wanted);
    } else {
        pool.kind = *set ? HGD_POOL_OF_SETTINGS : HGD_POOL_TURNS;
        pool.tenant = is_for_many_tenants(set) ? NULL : tenant;
        snprintf(pool.name, sizeof pool.name, "%s", pool.tenant ? tenant->name : set);
    }
    return pool;
}

struct hgd_pool *hgd_pool_like(const struct hgd_pool *draft)
{
    struct hgd_pool *pool;
    LIST_FOREACH(pool, &hgd_pools, link)
        if (pool->tenant == draft->tenant && pool->kind == draft->kind &&
            strcmp(pool->name, draft->name) == 0)
            break;
    if (!pool && (pool = malloc(sizeof *pool))) {
        *pool = *draft;
        LIST_INSERT_HEAD(&hgd_pools, pool, link);
    }
    if (pool)
        pool->n_refs++;
    return pool;
}

struct hgd_pool *hgd_pool_for(const struct hgd_client_info *client, const char *wanted)
{
    struct hgd_pool draft = describe(client, wanted);
    return hgd_pool_like(&draft);
}

void hgd_pool_unref(struct hgd_pool *pool)
{
    if (!pool || --pool->n_refs > 0)
        return;
    LIST_REMOVE(pool, link);
    free(pool);
}

uint32_t hgd_pool_number(const char *name)
{
    static char(*names)[HGD_MAX_POOL_NAME_BYTES + 1];
    static size_t n_names, capacity;
    if (!is_for_many_tenants(name))
        return 0;
    for (size_t i = 0; i < n_names; i++)
        if (strcmp(names[i], name) == 0)
            return (uint32_t)i + 1;
    if (!HGD_RESERVE(names, capacity, n_names + 1))
        return 0;
    snprintf(names[n_names], sizeof *names, "%s", name);
    return (uint32_t)++n_names;
}
