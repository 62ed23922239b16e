/* The daemon's settings. A new one is a member here, a row in config.c, and a row in the manual. */
#pragma once

#include "daemon/config/network_config.h"
#include "daemon/config/setting_type.h"

#define HGD_TOKEN_HASH_BYTES 32
/* As a tenant's name: each user whom no other section names. */
#define HGD_ANY_USER "*"

/* What a tenant may have so much of. */
enum hgd_limit {
    HGD_LIMIT_MEMORY, /* On each device. */
    HGD_LIMIT_PINNED,
    HGD_LIMIT_ADDRESSES,
    HGD_LIMIT_HANDLES,
    HGD_LIMIT_CLIENTS,
    HGD_LIMIT_WORKERS,
    HGD_LIMIT_GRAPH_NODES, /* These two are counted by each worker. */
    HGD_LIMIT_CODE,
    HGD_LIMIT_COUNT
};

/* What a tenant may use. Plain data, so that it can keep it when its section is removed. */
struct hgd_policy {
    struct hgd_numbers devices; /* Empty for all. */
    uint64_t limits[HGD_LIMIT_COUNT];
    uint64_t weight, compute_percent;
    unsigned priority;                      /* 0 is high, 1 normal and 2 low. */
    char pool[HGD_MAX_POOL_NAME_BYTES + 1]; /* Empty for turns. */
};

struct hgd_tenant_config {
    char name[HGD_MAX_NAME_BYTES + 1];
    int line;
    struct hgd_texts listen;
    struct hgd_numbers uids;
    char *token_file;
    uint8_t token_hash[HGD_TOKEN_HASH_BYTES];
    struct hgd_policy policy;
};

enum {
    HGD_UNLISTED_ALLOW,
    HGD_UNLISTED_REFUSE
};

struct hgd_config {
    struct hgd_texts listen; /* Paths and URLs. */
    struct hgd_network_config network;
    unsigned unlisted_users;
    char *metrics;    /* HOST:PORT, or NULL. */
    unsigned backend; /* In hgd_backend_names. */
    uint64_t n_cpu_devices;
    uint64_t n_cpu_bytes, n_swap_bytes; /* Each may be HGD_AUTO. */
    char *rocm_library;                 /* NULL for the usual places. */
    bool plain_memory;
    struct hgd_range arena;
    bool spins, has_spare;
    uint64_t max_workers;
    uint64_t kernel_timeout_ms, worker_timeout_ms, idle_timeout_ms; /* 0 for none. */
    uint64_t stop_timeout_ms, restart_timeout_ms, reconnect_timeout_ms;
    bool quiet;

    struct hgd_tenant_config *tenants;
    size_t n_tenants, tenant_capacity;
};

/* Those in force. */
extern struct hgd_config hgd_config;

/* The keys of [daemon], which are options too, and those of [tenant NAME]. A tenant's limits come
 * first, in their enum's order. */
extern const struct hgd_setting hgd_daemon_settings[], hgd_tenant_settings[];
/* Each ends with NULL. */
extern const char *const hgd_backend_names[], *const hgd_priority_names[];
/* The groups in which --help lists a tenant's keys. Ends with NULL. */
extern const char *const hgd_tenant_topics[];

/* Gives it the defaults. hgd_config_fini is due in any case. */
bool hgd_config_init(struct hgd_config *config, char cause[static HGD_CAUSE_BYTES]);
/* Once all values are in: fills in what follows from them, and checks that they go together. */
bool hgd_config_complete(struct hgd_config *config, char cause[static HGD_CAUSE_BYTES]);
void hgd_config_fini(struct hgd_config *config);

/* As a configuration file. */
void hgd_config_print(const struct hgd_config *config, FILE *file);
/* Names a difference that cannot take effect while the daemon runs, or returns NULL. */
const char *hgd_config_needs_restart(const struct hgd_config *old, const struct hgd_config *new);

struct hgd_policy hgd_policy_default(void);
