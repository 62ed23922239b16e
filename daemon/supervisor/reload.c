#include "daemon/supervisor/reload.h"

#include "common/log.h"
#include "daemon/config/command_line.h"
#include "daemon/supervisor/handover/succession.h"
#include "daemon/supervisor/server/gateway_process.h"
#include "daemon/supervisor/server/listener.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "daemon/supervisor/tenant/tenant.h"
#include "daemon/supervisor/worker/pool_worker.h"

#include <systemd/sd-daemon.h>

static bool can_change_to(const struct hgd_config *config, char cause[static HGD_CAUSE_BYTES])
{
    const char *key = hgd_config_needs_restart(&hgd_config, config);
    if (key)
        snprintf(cause, HGD_CAUSE_BYTES, "changing %s needs a restart", key);
    return !key && hgd_tenants_check(config, cause);
}

static void report(const char *outcome, const char *cause)
{
    hgd_event_log_add(HGD_EVENT_RELOAD, NULL, "%s%s", outcome, cause);
    char escaped[HGD_ESCAPED_BYTES(HGD_CAUSE_BYTES)];
    hgd_escape(cause, escaped);
    sd_notifyf(false, "STATUS=%s%s", outcome, escaped);
}

bool hgd_reload(char cause[static HGD_CAUSE_BYTES])
{
    struct hgd_config config;
    if (!hgd_config_load(&config, cause) || !can_change_to(&config, cause) ||
        !hgd_listeners_update(&config, cause)) {
        report("the old settings stay in force: ", cause);
        hgd_config_fini(&config);
        return false;
    }
    hgd_config_fini(&hgd_config);
    hgd_config = config;
    hgd_tenants_update();
    hgd_succession_arm();
    hgd_gateway_process_reload();
    hgd_pool_workers_sweep_soon();
    report("the new settings are in force", "");
    return true;
}
