#include "daemon/supervisor/worker/pool_worker.h"

#include "common/log.h"
#include "daemon/supervisor/tenant/quota.h"
#include "daemon/supervisor/tenant/tenant.h"
#include "daemon/supervisor/worker/spare_worker.h"

#include <string.h>

/* How long a worker that is not its pool's free one stays for clients that may need it again. */
#define EXTRA_IDLE_MS 10000

static uv_timer_t timer;

size_t hgd_pool_workers_count(void)
{
    size_t n = 0;
    const struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        n += worker->pool && !worker->is_lost && !worker->is_retired && !worker->is_former;
    return n;
}

static bool has_free_worker(const struct hgd_pool *pool)
{
    return pool->kind == HGD_POOL_TURNS || pool->kind == HGD_POOL_OF_SETTINGS;
}

static bool is_next_free(const struct hgd_pool *pool)
{
    const struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &pool->workers, pool_link)
        if (worker->is_free)
            return false;
    return has_free_worker(pool);
}

/* The worker whose charge ends with this one: itself, or the one that would be free in its place.
 * NULL if there is none. */
static struct hgd_worker_process *find_refunded(struct hgd_worker_process *worker)
{
    if (!worker->is_free)
        return worker;
    struct hgd_worker_process *other;
    LIST_FOREACH(other, &worker->pool->workers, pool_link)
        if (other->charge.amount > 0)
            return other;
    return NULL;
}

static void refund(struct hgd_worker_process *worker)
{
    struct hgd_worker_process *refunded = find_refunded(worker);
    if (refunded) {
        hgd_charge_refund(&refunded->charge);
        refunded->is_free = worker->is_free;
    }
    worker->is_free = false;
}

static bool costs(struct hgd_worker_process *worker, const struct hgd_tenant *payer)
{
    const struct hgd_worker_process *refunded = find_refunded(worker);
    return refunded && refunded->charge.total == &payer->used[HGD_LIMIT_WORKERS];
}

/* The one that has had no client for longest, of those that cost `payer` if given; or NULL. */
static struct hgd_worker_process *find_idle(const struct hgd_tenant *payer)
{
    struct hgd_worker_process *idlest = NULL;
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link)
        if (worker->pool && !worker->is_lost && !worker->is_retired && !worker->is_former &&
            worker->n_clients == 0 && (!payer || costs(worker, payer)) &&
            (!idlest || worker->idle_since_ms < idlest->idle_since_ms))
            idlest = worker;
    return idlest;
}

/* Accepts NULL. It is killed, since retiring it would call back into the caller's layer. */
static void displace(struct hgd_worker_process *idle)
{
    if (!idle)
        return;
    refund(idle);
    idle->is_retired = true;
    hgd_worker_process_kill(idle);
}

bool hgd_pool_workers_end_idlest(void)
{
    struct hgd_worker_process *idlest = find_idle(NULL);
    displace(idlest);
    return idlest;
}

/* For a tenant that is at its limit: the worker that can give up its place, or NULL. */
static struct hgd_worker_process *find_surplus(const struct hgd_tenant *payer)
{
    return payer->used[HGD_LIMIT_WORKERS] == payer->policy.limits[HGD_LIMIT_WORKERS]
               ? find_idle(payer)
               : NULL;
}

/* An idle worker can give up its place. */
static bool has_place(void)
{
    size_t n_workers = hgd_pool_workers_count();
    return n_workers < hgd_config.max_workers ||
           (n_workers == hgd_config.max_workers && find_idle(NULL));
}

bool hgd_pool_worker_is_affordable(const struct hgd_pool *pool, const struct hgd_tenant *payer)
{
    return has_place() &&
           (is_next_free(pool) ||
            payer->used[HGD_LIMIT_WORKERS] < payer->policy.limits[HGD_LIMIT_WORKERS] ||
            find_surplus(payer));
}

void hgd_pool_worker_join(struct hgd_worker_process *worker, struct hgd_pool *pool)
{
    worker->pool = pool;
    worker->side_by_side = hgd_pool_runs_side_by_side(pool);
    LIST_INSERT_HEAD(&pool->workers, worker, pool_link);
    hgd_worker_process_save(worker);
}

struct hgd_worker_process *hgd_pool_worker_add(struct hgd_pool *pool, struct hgd_client_info *payer,
                                               const char **why)
{
    if (!has_place()) {
        *why = "the daemon has as many workers as its max-workers allows";
        return NULL;
    }
    if (!is_next_free(pool))
        displace(find_surplus(payer->tenant));
    struct hgd_charge charge = { 0 };
    if (!is_next_free(pool) && !hgd_quota_take(&charge, payer, HGD_LIMIT_WORKERS, 0, 1)) {
        *why = payer->refusal;
        return NULL;
    }
    bool side_by_side = hgd_pool_runs_side_by_side(pool);
    struct hgd_worker_process *worker = hgd_spare_worker_find(side_by_side);
    int err = worker ? 0 : hgd_worker_process_spawn(side_by_side, &worker);
    if (err || !worker) {
        hgd_charge_refund(&charge);
        hgd_log("cannot start a worker for pool %s: %s", pool->name, strerror(-err));
        *why = "the daemon cannot start a worker";
        return NULL;
    }
    if (hgd_pool_workers_count() >= hgd_config.max_workers)
        displace(find_idle(NULL));
    hgd_spare_worker_note_use(side_by_side, 0);
    hgd_pool_workers_sweep_soon();
    /* The worker that was displaced may have been this pool's free one. */
    worker->is_free = is_next_free(pool);
    if (worker->is_free)
        hgd_charge_refund(&charge);
    worker->charge = charge;
    pool->n_refs++;
    hgd_pool_worker_join(worker, pool);
    return worker;
}

void hgd_pool_worker_enter(struct hgd_worker_process *worker)
{
    worker->n_clients++;
}

void hgd_pool_worker_leave(struct hgd_worker_process *worker)
{
    if (!worker || --worker->n_clients > 0)
        return;
    worker->idle_since_ms = uv_now(uv_default_loop());
    hgd_pool_workers_sweep_soon();
}

void hgd_pool_worker_note_loss(struct hgd_worker_process *worker)
{
    struct hgd_pool *pool = worker->pool;
    hgd_spare_worker_renew_soon();
    hgd_pool_workers_sweep_soon();
    if (!pool)
        return;
    LIST_REMOVE(worker, pool_link);
    worker->lost_ms = uv_now(uv_default_loop());
    refund(worker);
}

void hgd_pool_worker_note_exit(struct hgd_worker_process *worker)
{
    hgd_pool_unref(worker->pool);
    worker->pool = NULL;
}

/* UINT64_MAX for ever. The worker that found the devices waits for the first client even if no
 * spare is wanted. */
static uint64_t idle_limit_ms(const struct hgd_worker_process *worker)
{
    uint64_t limit_ms = hgd_config.idle_timeout_ms ?: UINT64_MAX;
    const struct hgd_pool *pool = worker->pool;
    if (!pool)
        return hgd_spare_worker_is_useless(worker) ? 0
               : hgd_config.has_spare              ? UINT64_MAX
                                                   : limit_ms;
    if (worker->owner || worker->is_former || worker->lacks_room || pool->kind == HGD_POOL_PRIVATE)
        return 0;
    bool is_last = LIST_FIRST(&pool->workers) == worker && !LIST_NEXT(worker, pool_link);
    if (is_last && has_free_worker(pool))
        return limit_ms;
    return hgd_worker_processes_lack_room() && !has_free_worker(pool)
               ? 0
               : HGD_MIN(limit_ms, EXTRA_IDLE_MS);
}

static void sweep(uv_timer_t *unused)
{
    (void)unused;
    uint64_t wait_ms = UINT64_MAX;
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &hgd_worker_processes, link) {
        uint64_t limit_ms =
            worker->is_lost || worker->n_clients > 0 ? UINT64_MAX : idle_limit_ms(worker);
        uint64_t idle_ms = uv_now(uv_default_loop()) - worker->idle_since_ms;
        if (idle_ms >= limit_ms)
            hgd_worker_process_retire(worker);
        else if (limit_ms < UINT64_MAX)
            wait_ms = HGD_MIN(wait_ms, limit_ms - idle_ms);
    }
    if (wait_ms < UINT64_MAX)
        uv_timer_start(&timer, sweep, wait_ms, 0);
}

/* Never at once: a client is often freed while its worker's response is being read. */
void hgd_pool_workers_sweep_soon(void)
{
    if (!timer.loop) {
        uv_timer_init(uv_default_loop(), &timer);
        uv_unref((uv_handle_t *)&timer);
    }
    uv_timer_start(&timer, sweep, 0, 0);
}
