#include "daemon/supervisor/tenant/quota.h"

#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/event_log.h"

void hgd_quota_refuse(struct hgd_client_info *client, enum hgd_limit limit, const char *reason)
{
    client->refusal = reason;
    client->tenant->n_refusals++;
    /* Programs try sizes until one fits. */
    if (!client->has_reached[limit])
        hgd_event_log_add(HGD_EVENT_LIMIT, client, "%s", reason);
    client->has_reached[limit] = true;
}

bool hgd_quota_take(struct hgd_charge *charge, struct hgd_client_info *client, enum hgd_limit limit,
                    uint32_t device, uint64_t amount)
{
    struct hgd_tenant *tenant = client->tenant;
    uint64_t *total =
        limit == HGD_LIMIT_MEMORY ? &tenant->devices[device].n_bytes : &tenant->used[limit];
    const uint64_t *most = &tenant->policy.limits[limit];
    if (hgd_charge_add(charge, total, hgd_is_restoring ? HGD_UNLIMITED : *most, amount))
        return true;

    static char reason[192];
    char setting[64];
    hgd_setting_format(&hgd_tenant_settings[limit], most, setting, sizeof setting);
    snprintf(reason, sizeof reason, "tenant %s has reached its limit: %s", tenant->name, setting);
    hgd_quota_refuse(client, limit, reason);
    return false;
}
