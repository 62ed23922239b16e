#include "daemon/supervisor/tenant/tenant.h"

#include "common/log.h"
#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/tenant/ledger.h"
#include "daemon/supervisor/tenant/tenant_state.h"

#include <pwd.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

struct hgd_tenant *hgd_tenants[HGD_MAX_TENANTS];
size_t hgd_n_tenants;

static const struct hgd_tenant_config *section_named(const char *name)
{
    for (size_t i = 0; i < hgd_config.n_tenants; i++)
        if (strcmp(hgd_config.tenants[i].name, name) == 0)
            return &hgd_config.tenants[i];
    return NULL;
}

static void refresh(struct hgd_tenant *tenant)
{
    const struct hgd_tenant_config *section =
        section_named(tenant->is_user ? HGD_ANY_USER : tenant->name);
    if (section)
        tenant->policy = section->policy;
    else if (tenant->is_user)
        tenant->policy = hgd_policy_default();
    hgd_ledger_publish_policy(tenant->row, &tenant->policy);
    hgd_tenant_save(tenant);
}

static struct hgd_tenant *tenant_new(const char *name, bool is_user, uid_t uid)
{
    struct hgd_tenant *tenant =
        hgd_n_tenants < HGD_MAX_TENANTS
            ? calloc(1, sizeof *tenant + hgd_machine->n_devices * sizeof *tenant->devices)
            : NULL;
    if (!tenant) {
        hgd_log("there is no room for tenant %s", name);
        return NULL;
    }
    snprintf(tenant->name, sizeof tenant->name, "%s", name);
    tenant->row = (uint32_t)hgd_n_tenants;
    tenant->is_user = is_user;
    tenant->uid = uid;
    refresh(tenant);
    return hgd_tenants[hgd_n_tenants++] = tenant;
}

static struct hgd_tenant *find_named(const char *name)
{
    for (size_t i = 0; i < hgd_n_tenants; i++)
        if (strcmp(hgd_tenants[i]->name, name) == 0)
            return hgd_tenants[i];
    return NULL;
}

static void name_by_number(char name[static HGD_MAX_NAME_BYTES + 1], uid_t uid)
{
    snprintf(name, HGD_MAX_NAME_BYTES + 1, "[%u]", uid); /* No section can have this name. */
}

static struct hgd_tenant *tenant_for(const struct hgd_tenant_config *section)
{
    struct hgd_tenant *tenant = find_named(section->name);
    if (tenant && !tenant->is_user)
        return tenant;
    /* A user who had the name is someone else. */
    if (tenant)
        name_by_number(tenant->name, tenant->uid);
    return tenant_new(section->name, false, 0);
}

bool hgd_tenants_check(const struct hgd_config *config, char cause[static HGD_CAUSE_BYTES])
{
    for (size_t i = 0; i < config->n_tenants; i++) {
        const struct hgd_tenant_config *section = &config->tenants[i];
        for (size_t k = 0; k < section->policy.devices.n; k++) {
            if (section->policy.devices.at[k] < hgd_machine->n_devices)
                continue;
            snprintf(cause, HGD_CAUSE_BYTES,
                     "tenant %s, on line %d, has device %u, but this machine's end at %zu",
                     section->name, section->line, section->policy.devices.at[k],
                     hgd_machine->n_devices - 1);
            return false;
        }
    }
    return true;
}

void hgd_tenants_update(void)
{
    for (size_t i = 0; i < hgd_config.n_tenants; i++)
        if (strcmp(hgd_config.tenants[i].name, HGD_ANY_USER) != 0)
            tenant_for(&hgd_config.tenants[i]);
    for (size_t i = 0; i < hgd_n_tenants; i++)
        refresh(hgd_tenants[i]);
}

const struct hgd_tenant_config *hgd_tenant_section_of_socket(const char *path)
{
    for (size_t i = 0; i < hgd_config.n_tenants; i++)
        for (size_t k = 0; k < hgd_config.tenants[i].listen.n; k++)
            if (strcmp(hgd_config.tenants[i].listen.at[k], path) == 0)
                return &hgd_config.tenants[i];
    return NULL;
}

static const struct hgd_tenant_config *section_of_user(uid_t uid)
{
    for (size_t i = 0; i < hgd_config.n_tenants; i++)
        for (size_t k = 0; k < hgd_config.tenants[i].uids.n; k++)
            if (hgd_config.tenants[i].uids.at[k] == uid)
                return &hgd_config.tenants[i];
    return NULL;
}

const char *hgd_tenant_refusal(const char *path, uid_t uid)
{
    static char reason[160];
    if (hgd_config.unlisted_users == HGD_UNLISTED_ALLOW || hgd_tenant_section_of_socket(path) ||
        section_of_user(uid))
        return NULL;
    snprintf(reason, sizeof reason, "no tenant has uid %u, and " HGD_UNLISTED_ARE_REFUSED, uid);
    return reason;
}

uint64_t hgd_tenant_peer(const char *path, uid_t uid)
{
    const struct hgd_tenant_config *section = hgd_tenant_section_of_socket(path);
    return section ? (uint64_t)section->line << 32 : uid;
}

static bool is_free_name(const char *name)
{
    size_t n = 0;
    while (name[n] > ' ' && name[n] < 0x7f)
        n++;
    return !name[n] && n <= HGD_MAX_NAME_BYTES && !find_named(name);
}

struct hgd_tenant *hgd_tenant_of(const char *path, uid_t uid, bool may_make)
{
    const struct hgd_tenant_config *section =
        hgd_tenant_section_of_socket(path) ?: section_of_user(uid);
    if (section)
        return tenant_for(section);
    for (size_t i = 0; i < hgd_n_tenants; i++)
        if (hgd_tenants[i]->is_user && hgd_tenants[i]->uid == uid)
            return hgd_tenants[i];
    if (!may_make)
        return NULL;

    char number[HGD_MAX_NAME_BYTES + 1];
    name_by_number(number, uid);
    const struct passwd *account = getpwuid(uid);
    return tenant_new(account && is_free_name(account->pw_name) ? account->pw_name : number, true,
                      uid);
}

struct hgd_tenant *hgd_tenant_by_token(const void *token, size_t n_bytes)
{
    /* Hashes are compared, and all of them, so that the time tells nothing. */
    uint8_t hash[HGD_TOKEN_HASH_BYTES];
    crypto_generichash(hash, sizeof hash, token, n_bytes, NULL, 0);
    const struct hgd_tenant_config *found = NULL;
    for (size_t i = 0; i < hgd_config.n_tenants; i++) {
        const struct hgd_tenant_config *section = &hgd_config.tenants[i];
        if (section->token_file && sodium_memcmp(section->token_hash, hash, sizeof hash) == 0)
            found = section;
    }
    return found ? tenant_for(found) : NULL;
}

/* The one with the fewest clients, and of those, the least memory in use. */
static uint32_t least_loaded_device(void)
{
    uint32_t best = 0;
    struct hgd_tenant_device least = { .n_clients = SIZE_MAX };
    for (uint32_t device = 0; device < hgd_machine->n_devices; device++) {
        struct hgd_tenant_device load = { 0 };
        for (size_t i = 0; i < hgd_n_tenants; i++) {
            load.n_clients += hgd_tenants[i]->devices[device].n_clients;
            load.n_bytes += hgd_tenants[i]->devices[device].n_bytes;
        }
        if (load.n_clients < least.n_clients ||
            (load.n_clients == least.n_clients && load.n_bytes < least.n_bytes)) {
            best = device;
            least = load;
        }
    }
    return best;
}

struct hgd_numbers hgd_tenant_devices(struct hgd_tenant *tenant)
{
    struct hgd_numbers list = tenant->policy.devices;
    if (list.is_auto) {
        if (tenant->devices[tenant->chosen_device].n_clients == 0)
            tenant->chosen_device = least_loaded_device();
        list.at[list.n++] = tenant->chosen_device;
    } else if (list.n == 0) {
        for (; list.n < hgd_machine->n_devices; list.n++)
            list.at[list.n] = (uint32_t)list.n;
    }
    return list;
}
