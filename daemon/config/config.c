#include "daemon/config/config.h"

#include "proto/net/url.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define DAY_S 86400
#define LONGEST_S 1000000000

struct hgd_config hgd_config;

const char *const hgd_backend_names[] = { "auto", "rocm", "cuda", "cpu", NULL };
const char *const hgd_priority_names[] = { "high", "normal", "low", NULL };
static const char *const unlisted_names[] = {
    [HGD_UNLISTED_ALLOW] = "allow", [HGD_UNLISTED_REFUSE] = "refuse", NULL
};

#define ROW(section, key, value_type, field, initial, ...)                                         \
    { .name = (key),                                                                               \
      .type = &(value_type),                                                                       \
      .offset = offsetof(section, field),                                                          \
      .default_text = (initial),                                                                   \
      __VA_ARGS__ }
#define DAEMON(...) ROW(struct hgd_config, __VA_ARGS__)
#define TENANT(...) ROW(struct hgd_tenant_config, __VA_ARGS__)

/* Each row begins with the key, the type, the member and the default. */
/* clang-format off */
const struct hgd_setting hgd_daemon_settings[HGD_MAX_SETTINGS] = {
    DAEMON("listen", hgd_type_addresses, listen, HGD_DEFAULT_ADDRESS,
           .argument = "ADDRESS",
           .help = "a socket's path, tcp://HOST:PORT or tls+tcp://HOST:PORT; may be\n"
                   "repeated (default %s)"),
    DAEMON("unlisted-users", hgd_type_word, unlisted_users, "allow", .words = unlisted_names,
           .argument = "WORD",
           .help = "allow or refuse users whom no tenant's uid names (default %s)"),
    DAEMON("tls-certificate", hgd_type_path, network.certificate, NULL,
           .argument = "FILE"),
    DAEMON("tls-key", hgd_type_path, network.key, NULL,
           .argument = "FILE", .help = "what the daemon shows to clients of tls+tcp://"),
    DAEMON("tls-client-ca", hgd_type_path, network.client_authority, NULL,
           .argument = "FILE", .help = "require of those a certificate from this authority"),
    DAEMON("allow-plaintext", hgd_type_switch, network.allows_plaintext, "no",
           .help = "let tcp:// be other than a loopback address"),
    DAEMON("peer-timeout", hgd_type_seconds, network.timeout_ms, "10", .min = 1, .max = DAY_S,
           .argument = "S",
           .help = "a network peer, or a new connection, that is silent for S seconds\n"
                   "is gone (default %s)"),
    DAEMON("reconnect-timeout", hgd_type_seconds, reconnect_timeout_ms, "30", .max = DAY_S,
           .argument = "S",
           .help = "how long a network client's session outlives its connection\n(default %s)"),
    DAEMON("metrics", hgd_type_endpoint, metrics, NULL,
           .needs_restart = true,
           .argument = "HOST:PORT", .help = "serve /metrics and /health over HTTP"),
    DAEMON("backend", hgd_type_word, backend, "auto", .words = hgd_backend_names,
           .needs_restart = true, .for_worker = true,
           .argument = "NAME",
           .help = "auto, rocm, cuda or cpu; %s, the default, takes the CPU only\n"
                   "where there is no GPU"),
    DAEMON("cpu-devices", hgd_type_count, n_cpu_devices, "1", .min = 1, .max = HGD_MAX_DEVICES,
           .needs_restart = true, .for_worker = true,
           .argument = "N", .help = "how many devices the cpu back end has (default %s)"),
    DAEMON("cpu-memory", hgd_type_size_or_auto, n_cpu_bytes, "auto", .min = HGD_GRAIN,
           .needs_restart = true, .for_worker = true,
           .argument = "SIZE",
           .help = "the memory of each of those; %s, the default, shares out three\n"
                   "quarters of the machine's"),
    DAEMON("swap", hgd_type_size_or_auto, n_swap_bytes, "auto",
           .argument = "SIZE",
           .help = "the host memory for what does not fit on the devices; %s, the\n"
                   "default, is half of what the daemon may use, and 0 is none"),
    DAEMON("rocm-library", hgd_type_text, rocm_library, NULL,
           .needs_restart = true, .for_worker = true,
           .argument = "PATH", .help = "ROCm's own libamdhip64, if it is not in a usual place"),
    DAEMON("plain-memory", hgd_type_switch, plain_memory, "no",
           .needs_restart = true, .for_worker = true,
           .help = "let the driver choose device addresses"),
    DAEMON("arena", hgd_type_arena, arena, "0x200000000000,48T",
           .needs_restart = true,
           .argument = "START[,SIZE]", .help = "the addresses to give out (default %s)"),
    DAEMON("spin", hgd_type_switch, spins, "yes",
           .needs_restart = true, .for_worker = true,
           .argument = "WORD",
           .help = "whether waits spin a while if there are cores for it (default %s)"),
    DAEMON("spare-worker", hgd_type_switch, has_spare, "yes",
           .argument = "WORD", .help = "whether one waits for clients that must move (default %s)"),
    DAEMON("max-workers", hgd_type_count, max_workers, "256", .min = 1, .max = HGD_UNLIMITED,
           .argument = "N",
           .help = "how many there may be at once, besides the spare (default %s)"),
    DAEMON("kernel-timeout", hgd_type_seconds, kernel_timeout_ms, "0", .max = LONGEST_S,
           .needs_restart = true, .for_worker = true,
           .argument = "S",
           .help = "stop a kernel that has run for S seconds (default %s, never)"),
    DAEMON("worker-timeout", hgd_type_seconds, worker_timeout_ms, "10", .max = DAY_S,
           .argument = "S",
           .help = "replace a worker that is silent for S seconds; 0 is for never\n(default %s)"),
    DAEMON("idle-timeout", hgd_type_seconds, idle_timeout_ms, "0", .max = LONGEST_S,
           .argument = "S",
           .help = "a worker exits S seconds after its last client (default %s, never)"),
    DAEMON("stop-timeout", hgd_type_seconds, stop_timeout_ms, "10", .max = DAY_S,
           .argument = "S", .help = "how long stopping waits for submitted work (default %s)"),
    DAEMON("restart-timeout", hgd_type_seconds, restart_timeout_ms, "0", .max = DAY_S,
           .argument = "S",
           .help = "how long sessions wait for another daemon if this one crashes\n(default %s)"),
    DAEMON("quiet", hgd_type_switch, quiet, "no",
           .help = "do not announce start and stop"),
};
/* clang-format on */

static const char who[] = "who it is";
static const char where[] = "where it runs";
static const char share[] = "its share of a busy device";
static const char limits[] = "its limits";
const char *const hgd_tenant_topics[] = { who, where, share, limits, NULL };

#define LIMIT(limit, key, value_type, initial, least)                                              \
    [limit] = TENANT(key, value_type, policy.limits[limit], initial, .min = (least),               \
                     .max = HGD_UNLIMITED, .help = limits)

const struct hgd_setting hgd_tenant_settings[HGD_MAX_SETTINGS] = {
    LIMIT(HGD_LIMIT_MEMORY, "memory", hgd_type_size, "unlimited", HGD_GRAIN),
    LIMIT(HGD_LIMIT_PINNED, "pinned-memory", hgd_type_size, "unlimited", HGD_GRAIN),
    LIMIT(HGD_LIMIT_ADDRESSES, "addresses", hgd_type_size, "16T", HGD_GRAIN),
    LIMIT(HGD_LIMIT_HANDLES, "handles", hgd_type_count, "262144", 1),
    LIMIT(HGD_LIMIT_CLIENTS, "clients", hgd_type_count, "8192", 1),
    LIMIT(HGD_LIMIT_WORKERS, "workers", hgd_type_count, "64", 0),
    LIMIT(HGD_LIMIT_GRAPH_NODES, "graph-nodes", hgd_type_count, "8000000", 1),
    LIMIT(HGD_LIMIT_CODE, "code", hgd_type_size, "16G", HGD_MIB),
    TENANT("listen", hgd_type_sockets, listen, NULL, .help = who),
    TENANT("uid", hgd_type_users, uids, NULL, .help = who),
    TENANT("token-file", hgd_type_path, token_file, NULL, .help = who),
    TENANT("devices", hgd_type_device_list, policy.devices, "all", .help = where),
    TENANT("weight", hgd_type_count, policy.weight, "1", .min = 1, .max = HGD_MAX_WEIGHT,
           .help = share),
    TENANT("priority", hgd_type_word, policy.priority, "normal", .words = hgd_priority_names,
           .help = share),
    TENANT("compute", hgd_type_percent, policy.compute_percent, "100%", .help = share),
    TENANT("pool", hgd_type_pool_name, policy.pool, NULL, .help = where),
};

static bool check(const char *mistake, char cause[static HGD_CAUSE_BYTES])
{
    if (mistake)
        snprintf(cause, HGD_CAUSE_BYTES, "%s", mistake);
    return !mistake;
}

bool hgd_config_init(struct hgd_config *config, char cause[static HGD_CAUSE_BYTES])
{
    *config = (struct hgd_config){ 0 };
    return check(hgd_settings_init(hgd_daemon_settings, config), cause);
}

bool hgd_config_complete(struct hgd_config *config, char cause[static HGD_CAUSE_BYTES])
{
    const struct hgd_setting *listen = hgd_setting_find(hgd_daemon_settings, "listen");
    if (config->listen.n == 0 &&
        !check(hgd_setting_apply(listen, config, listen->default_text), cause))
        return false;
    struct hgd_network_config *network = &config->network;
    for (size_t i = 0; i < config->listen.n; i++)
        if (hgd_address_is_url(config->listen.at[i]))
            network->urls[network->n_urls++] = config->listen.at[i];
    return hgd_network_config_check(network, cause);
}

void hgd_config_fini(struct hgd_config *config)
{
    hgd_settings_fini(hgd_daemon_settings, config);
    for (size_t i = 0; i < config->n_tenants; i++)
        hgd_settings_fini(hgd_tenant_settings, &config->tenants[i]);
    free(config->tenants);
}

void hgd_config_print(const struct hgd_config *config, FILE *file)
{
    fprintf(file, "[daemon]\n");
    hgd_settings_print(hgd_daemon_settings, config, file);
    for (size_t i = 0; i < config->n_tenants; i++) {
        fprintf(file, "\n[tenant %s]\n", config->tenants[i].name);
        hgd_settings_print(hgd_tenant_settings, &config->tenants[i], file);
    }
}

const char *hgd_config_needs_restart(const struct hgd_config *old, const struct hgd_config *new)
{
    for (const struct hgd_setting *setting = hgd_daemon_settings; setting->name; setting++) {
        char before[PATH_MAX];
        char after[PATH_MAX];
        hgd_setting_format(setting, (const char *)old + setting->offset, before, sizeof before);
        hgd_setting_format(setting, (const char *)new + setting->offset, after, sizeof after);
        if (setting->needs_restart && strcmp(before, after) != 0)
            return setting->name;
    }
    bool is_same = old->network.n_urls == new->network.n_urls;
    for (size_t i = 0; i < old->network.n_urls && is_same; i++)
        is_same = strcmp(old->network.urls[i], new->network.urls[i]) == 0;
    return is_same ? NULL : "a network address";
}

struct hgd_policy hgd_policy_default(void)
{
    struct hgd_tenant_config tenant = { 0 };
    /* Only memory could run out, and a policy needs none. */
    (void)hgd_settings_init(hgd_tenant_settings, &tenant);
    hgd_settings_fini(hgd_tenant_settings, &tenant);
    return tenant.policy;
}
