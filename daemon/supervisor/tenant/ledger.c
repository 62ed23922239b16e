#include "daemon/supervisor/tenant/ledger.h"

#include "common/file_limit.h"
#include "daemon/supervisor/state/keeper_page.h"
#include "daemon/supervisor/tenant/pool.h"
#include "proto/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

struct hgd_fds hgd_ledger_fds;

static struct hgd_tenant_policy *policies;

#define POLICIES_BYTES (HGD_MAX_TENANTS * sizeof *policies)

int hgd_ledger_adopt(const struct hgd_fds *fds)
{
    hgd_keeper_page->ledger = *fds;
    hgd_ledger_fds = (struct hgd_fds){ { fds->fd[0], fds->fd[1] }, 2 };
    policies = mmap(NULL, POLICIES_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fds->fd[2], 0);
    return policies == MAP_FAILED ? -errno : 0;
}

int hgd_ledger_create(void)
{
    if (!hgd_file_limit_check("the table of tenants", POLICIES_BYTES))
        return -errno;
    int fd = memfd_create("hipgraph-policies", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, POLICIES_BYTES) < 0)
        return -errno;

    /* A worker that runs clients' native code can open nothing, so not this again for writing. */
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct hgd_fds fds = { { open(path, O_RDONLY | O_CLOEXEC),
                             hgd_sealed_memfd("hipgraph-ledger", sizeof(struct hgd_ledger)), fd },
                           3 };
    return fds.fd[0] < 0 || fds.fd[1] < 0 ? -errno : hgd_ledger_adopt(&fds);
}

void hgd_ledger_publish_policy(uint32_t tenant_row, const struct hgd_policy *policy)
{
    struct hgd_tenant_policy *row = &policies[tenant_row];
    uint64_t devices = policy->devices.n > 0 ? 0 : UINT64_MAX;
    for (size_t i = 0; i < policy->devices.n; i++)
        devices |= UINT64_C(1) << policy->devices.at[i];
    row->devices = devices;
    row->pool = hgd_pool_number(policy->pool);
    row->priority = (int32_t)policy->priority - 1;
    row->compute_percent = policy->compute_percent % 100;
    row->max_graph_nodes = policy->limits[HGD_LIMIT_GRAPH_NODES];
    row->max_code_bytes = policy->limits[HGD_LIMIT_CODE];
    row->weight = (uint32_t)policy->weight;
}
