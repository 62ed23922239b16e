/* Who a client is, and so who pays. A tenant comes from a section of the settings, or else is a
 * user. It lasts as long as the daemon; if its section is removed, its clients keep its policy. */
#pragma once

#include "common/log.h"
#include "daemon/config/config.h"
#include "proto/ledger.h"
#include "proto/work_stats.h"

#include "common/charge.h"
#include <sys/types.h>

/* What a tenant uses of one device. */
struct hgd_tenant_device {
    uint64_t n_leaving_bytes;          /* Freed, but mapped until some kernels have ended. */
    uint64_t n_bytes, n_swapped_bytes; /* The first includes the second. */
    size_t n_clients;                  /* That have the device open, or have no other. */
    struct hgd_work_stats stats;
};

struct hgd_tenant {
    char name[HGD_MAX_NAME_BYTES + 1];
    uint32_t row; /* Of the ledger's policies, and of hgd_tenants. */
    bool is_user;
    uid_t uid; /* If it is a user. */
    struct hgd_policy policy;
    uint32_t chosen_device; /* For `devices = auto`, while it has clients. */

    uint64_t used[HGD_LIMIT_COUNT]; /* But for HGD_LIMIT_MEMORY. */
    uint64_t n_connections;         /* Those that are being refused or let go included. */
    uint64_t n_descriptors;         /* Of its allocations and code. */
    struct hgd_log_budget log_budget;
    uint64_t n_graph_launches, n_refusals, n_faults, n_wakes, wake_ns;
    struct hgd_tenant_device devices[]; /* One for each of the machine's. */
};

/* Who asks on a control socket. Root and the daemon's own user are operators, but not through a
 * tenant's socket. */
struct hgd_caller {
    bool is_operator;
    bool is_refused;                 /* As a user who is not listed. */
    const struct hgd_tenant *tenant; /* NULL if it has never been a client. */
};

static inline bool hgd_caller_may_see(const struct hgd_caller *caller,
                                      const struct hgd_tenant *tenant)
{
    return caller->is_operator || (tenant && tenant == caller->tenant);
}

extern struct hgd_tenant *hgd_tenants[HGD_MAX_TENANTS];
extern size_t hgd_n_tenants;

/* All of these need hgd_machine. Whether this machine can serve these tenants; if not, why. */
bool hgd_tenants_check(const struct hgd_config *config, char cause[static HGD_CAUSE_BYTES]);
/* Puts hgd_config's tenants in force. */
void hgd_tenants_update(void);

/* NULL for one of the daemon's own sockets. */
const struct hgd_tenant_config *hgd_tenant_section_of_socket(const char *path);
#define HGD_UNLISTED_ARE_REFUSED "the daemon's settings have unlisted-users = refuse"
/* NULL, or why a user who came by that socket has no tenant. It lasts until the next call. */
const char *hgd_tenant_refusal(const char *path, uid_t uid);
/* Who that is for common/peer_list.h: on a tenant's socket, all users are one. */
uint64_t hgd_tenant_peer(const char *path, uid_t uid);
/* The tenant of a user who came by that socket. NULL if there is no room for it, or if it is new
 * and not `may_make`. */
struct hgd_tenant *hgd_tenant_of(const char *path, uid_t uid, bool may_make);
/* For a network client. NULL if no tenant has this token. */
struct hgd_tenant *hgd_tenant_by_token(const void *token, size_t n_bytes);

/* The devices that its next client is to see, in that client's order. */
struct hgd_numbers hgd_tenant_devices(struct hgd_tenant *tenant);
