/* Tenants and pools in the daemon's state. */
#pragma once

#include "daemon/supervisor/tenant/pool.h"
#include "proto/state.pb-c.h"

void hgd_tenant_save(const struct hgd_tenant *tenant);
/* It gets the next row. Workers learn its policy at hgd_tenants_update. */
bool hgd_tenant_restore(const Hgd__TenantState *state);
/* NULL if there is none. */
struct hgd_tenant *hgd_tenant_at(uint64_t row);

Hgd__PoolState *hgd_pool_describe(const struct hgd_pool *pool, Hgd__PoolState *out);
/* A reference, or NULL. */
struct hgd_pool *hgd_pool_restore(const Hgd__PoolState *state);
