#include "daemon/worker/core/dispatcher.h"

#include "common/util.h"
#include "daemon/worker/core/spin_count.h"

/* Waking costs about 50 us, which is little beside a wait this long. */
#define GPU_SPIN_NS (2 * HGD_NS_PER_MS)
/* The CPU device's kernels want the cores themselves. */
#define CPU_SPIN_NS (50 * HGD_NS_PER_US)

const struct hgd_backend *hgd_backend;
uint64_t hgd_pass_ns;
bool hgd_pass_follows_sleep;

static unsigned n_spin_cores;
static struct hgd_spin_counts *spin_counts;
static void (*check_devices)(void);

void hgd_dispatcher_allow_spinning(void)
{
    n_spin_cores = hgd_n_cores();
}

void hgd_dispatcher_share_cores(struct hgd_spin_counts *counts)
{
    spin_counts = counts;
}

static struct hgd_spinners count_spinners(uint32_t n_clients)
{
    static struct hgd_spin_entry entry;
    return spin_counts ? hgd_spin_count(spin_counts, &entry, n_clients, hgd_pass_ns)
                       : (struct hgd_spinners){ 1, n_clients };
}

static uint32_t spin_ns_among(size_t n_spinners)
{
    if (hgd_backend->wakes)
        return 2 * n_spinners < n_spin_cores ? CPU_SPIN_NS : 0;
    return n_spinners < n_spin_cores ? GPU_SPIN_NS : 0;
}

uint32_t hgd_dispatcher_spin_ns(void)
{
    return spin_ns_among(count_spinners(0).n_dispatchers);
}

uint32_t hgd_dispatcher_client_spin_ns(size_t n_clients)
{
    struct hgd_spinners all = count_spinners((uint32_t)n_clients);
    return spin_ns_among(all.n_dispatchers + all.n_clients);
}

bool hgd_dispatcher_has_core_to_spare(void)
{
    struct hgd_spinners all = count_spinners(0);
    return !hgd_backend->wakes &&
           spin_ns_among(2 * (size_t)all.n_dispatchers + all.n_clients + 1) > 0;
}

void hgd_dispatcher_set_device_check(void (*check)(void))
{
    check_devices = check;
}

void hgd_dispatcher_check_devices(void)
{
    if (check_devices)
        check_devices();
}
