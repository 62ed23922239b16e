#include "daemon/supervisor/tenant/tenant_state.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/state/state.h"

#include <stdlib.h>
#include <string.h>

#define COUNTERS(tenant)                                                                           \
    { &(tenant)->n_graph_launches, &(tenant)->n_refusals, &(tenant)->n_faults, &(tenant)->n_wakes, \
      &(tenant)->wake_ns }

void hgd_tenant_save(const struct hgd_tenant *tenant)
{
    static struct hgd_work_stats stats[HGD_MAX_DEVICES];
    const uint64_t *const places[] = COUNTERS(tenant);
    uint64_t counters[HGD_COUNT(places)];
    for (size_t i = 0; i < HGD_COUNT(places); i++)
        counters[i] = *places[i];
    for (size_t i = 0; i < hgd_machine->n_devices; i++)
        stats[i] = tenant->devices[i].stats;
    const struct hgd_policy *policy = &tenant->policy;
    Hgd__TenantState state = {
        .base = PROTOBUF_C_MESSAGE_INIT(&hgd__tenant_state__descriptor),
        .name = (char *)tenant->name,
        .is_user = tenant->is_user,
        .uid = tenant->uid,
        .chosen_device = tenant->chosen_device,
        .counters = counters,
        .n_counters = HGD_COUNT(counters),
        .work_stats = (uint64_t *)stats,
        .n_work_stats = hgd_machine->n_devices * HGD_WORK_STATS_NUMBERS,
        .devices = (uint32_t *)policy->devices.at,
        .n_devices = policy->devices.n,
        .has_auto_device = policy->devices.is_auto,
        .limits = (uint64_t *)policy->limits,
        .n_limits = HGD_LIMIT_COUNT,
        .weight = policy->weight,
        .compute_percent = policy->compute_percent,
        .priority = policy->priority,
        .pool = (char *)policy->pool,
    };
    hgd_state_put(HGD_STATE_KEY(TENANT, tenant->row, 0), &state.base, NULL);
}

static struct hgd_policy policy_of(const Hgd__TenantState *state)
{
    struct hgd_policy policy = hgd_policy_default();
    for (size_t i = 0; i < HGD_MIN(state->n_devices, HGD_MAX_DEVICES); i++)
        policy.devices.at[policy.devices.n++] = state->devices[i];
    for (size_t i = 0; i < HGD_MIN(state->n_limits, HGD_LIMIT_COUNT); i++)
        policy.limits[i] = state->limits[i];
    policy.devices.is_auto = state->has_auto_device;
    policy.weight = state->weight;
    policy.compute_percent = state->compute_percent;
    policy.priority = state->priority;
    snprintf(policy.pool, sizeof policy.pool, "%s", state->pool);
    return policy;
}

bool hgd_tenant_restore(const Hgd__TenantState *state)
{
    size_t n_devices = hgd_machine->n_devices;
    struct hgd_tenant *tenant =
        hgd_n_tenants < HGD_MAX_TENANTS && state->n_work_stats == n_devices * HGD_WORK_STATS_NUMBERS
            ? calloc(1, sizeof *tenant + n_devices * sizeof *tenant->devices)
            : NULL;
    if (!tenant)
        return false;
    snprintf(tenant->name, sizeof tenant->name, "%s", state->name);
    tenant->row = (uint32_t)hgd_n_tenants;
    tenant->is_user = state->is_user;
    tenant->uid = state->uid;
    tenant->chosen_device = state->chosen_device;
    tenant->policy = policy_of(state);
    uint64_t *const places[] = COUNTERS(tenant);
    for (size_t i = 0; i < HGD_MIN(state->n_counters, HGD_COUNT(places)); i++)
        *places[i] = state->counters[i];
    for (size_t i = 0; i < n_devices; i++)
        memcpy(&tenant->devices[i].stats, state->work_stats + i * HGD_WORK_STATS_NUMBERS,
               sizeof(struct hgd_work_stats));
    hgd_tenants[hgd_n_tenants++] = tenant;
    hgd_tenant_save(tenant);
    return true;
}

struct hgd_tenant *hgd_tenant_at(uint64_t row)
{
    return row < hgd_n_tenants ? hgd_tenants[row] : NULL;
}

Hgd__PoolState *hgd_pool_describe(const struct hgd_pool *pool, Hgd__PoolState *out)
{
    hgd__pool_state__init(out);
    out->name = (char *)pool->name;
    out->kind = pool->kind;
    out->tenant = pool->tenant ? pool->tenant->row + 1 : 0;
    return out;
}

struct hgd_pool *hgd_pool_restore(const Hgd__PoolState *state)
{
    if (!state)
        return NULL;
    struct hgd_pool draft = { .tenant = hgd_tenant_at((uint64_t)state->tenant - 1),
                              .kind = state->kind };
    snprintf(draft.name, sizeof draft.name, "%s", state->name);
    return hgd_pool_like(&draft);
}
