#include "daemon/supervisor/client/placement.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/worker/pool_worker.h"
#include "daemon/supervisor/worker/spare_worker.h"

/* A program that starts so soon after a fault is often the same one again. Moving away from it
 * later would wait for the driver, which takes a third of a second over a fault. */
#define FAULTING_MS 20000
/* How long a GPU may stand still over a fault. */
#define STANDSTILL_MS 500

static const struct {
    uint64_t duration_ms; /* 0 if it lasts. */
    const char *text;
} separations[] = {
    [HGD_SEPARATION_NONE] = { 1, "" },
    [HGD_SEPARATION_NEW] = { 10000, "it started soon after a fault" },
    [HGD_SEPARATION_OTHER_DEVICE] = { 5000, "others use another device" },
    [HGD_SEPARATION_LONG_TURNS] = { 5000, "its turns are long" },
    [HGD_SEPARATION_BUSY] = { 5000, "it is busy, and the device runs several workers at once" },
    [HGD_SEPARATION_FAULTS] = { 60000, "it keeps faulting" },
    [HGD_SEPARATION_FAILED_MOVES] = { 10000, "workers have failed to take it over" },
    [HGD_SEPARATION_STACK] = { 0, "it has raised its stack" },
    [HGD_SEPARATION_VARIABLES] = { 0, "the driver places its device variables or heap" },
    [HGD_SEPARATION_PLAIN_MEMORY] = { 0, "its device has plain memory" },
};

static bool lasts(enum hgd_separation separation)
{
    return separations[separation].duration_ms == 0;
}

enum hgd_separation hgd_placement_separation(const struct hgd_client *client)
{
    return lasts(client->separation) || uv_now(uv_default_loop()) < client->separate_until_ms
               ? client->separation
               : HGD_SEPARATION_NONE;
}

void hgd_placement_separate(struct hgd_client *client, enum hgd_separation separation)
{
    if (separation < hgd_placement_separation(client))
        return;
    client->separation = separation;
    client->separate_until_ms = uv_now(uv_default_loop()) + separations[separation].duration_ms;
}

void hgd_placement_excuse_long_turns(struct hgd_pool *pool)
{
    uint64_t duration_ms = separations[HGD_SEPARATION_LONG_TURNS].duration_ms;
    struct hgd_client *client;
    LIST_FOREACH(client, &pool->clients, pool_link)
        if (client->separation == HGD_SEPARATION_LONG_TURNS &&
            client->separate_until_ms + STANDSTILL_MS > uv_now(uv_default_loop()) + duration_ms)
            client->separation = HGD_SEPARATION_NONE;
}

const char *hgd_placement_describe(const struct hgd_client *client)
{
    return separations[hgd_placement_separation(client)].text;
}

bool hgd_placement_join_pool(struct hgd_client *client)
{
    struct hgd_pool *pool = hgd_pool_for(
        &client->info, client->info.has_own_arena ? HGD_POOL_PER_CLIENT : client->pool_name);
    if (!pool)
        return false;
    client->pool = pool;
    LIST_INSERT_HEAD(&pool->clients, client, pool_link);
    if (hgd_pool_runs_side_by_side(pool))
        return true;
    if (pool->fault_ms && uv_now(uv_default_loop()) < pool->fault_ms + FAULTING_MS)
        hgd_placement_separate(client, HGD_SEPARATION_NEW);
    for (size_t i = 0; i < client->devices.n; i++)
        if (!hgd_machine->devices[client->devices.at[i]]->places_memory)
            hgd_placement_separate(client, HGD_SEPARATION_PLAIN_MEMORY);
    return true;
}

bool hgd_placement_claim_worker(struct hgd_client *client, enum hgd_separation separation)
{
    if (client->worker->n_clients > 1)
        return false;
    hgd_placement_separate(client, separation);
    client->worker->owner = client->info.id;
    return true;
}

static void count_in(struct hgd_worker_process *worker, const struct hgd_client *client)
{
    if (!worker)
        return;
    worker->survey.n_clients++;
    worker->survey.separations |= 1U << hgd_placement_separation(client);
    worker->survey.devices |= client->devices_in_use;
}

void hgd_placement_survey(struct hgd_pool *pool, const struct hgd_client *except)
{
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &pool->workers, pool_link)
        worker->survey = (struct hgd_worker_survey){ 0 };
    const struct hgd_client *client;
    LIST_FOREACH(client, &pool->clients, pool_link) {
        if (client != except) {
            count_in(client->worker, client);
            count_in(client->migration.destination, client);
        }
    }
}

/* How closely a worker has to suit a client. */
enum fit {
    EXACT,
    DESPITE_LONG_TURNS,
    ANY,
};

static bool suits(const struct hgd_worker_process *worker, const struct hgd_client *client,
                  enum fit fit)
{
    const struct hgd_worker_survey *survey = &worker->survey;
    enum hgd_separation own = hgd_placement_separation(client);
    if (worker == client->worker || !hgd_worker_process_takes_work(worker) || worker->is_killed ||
        (worker->owner && worker->owner != client->info.id) ||
        (client->migration.n_failures > 0 && worker->pid == client->migration.failed_pid))
        return false;
    if (survey->n_clients == 0)
        return true;
    if (lasts(own) || survey->separations >> HGD_SEPARATION_STACK)
        return false;
    if (fit == ANY)
        return true;
    if (fit == DESPITE_LONG_TURNS) {
        unsigned tolerated = 1U << HGD_SEPARATION_NONE | 1U << HGD_SEPARATION_LONG_TURNS;
        return !((survey->separations | 1U << own) & ~tolerated);
    }
    /* Clients on different devices have no reason to take turns. */
    bool is_elsewhere = !hgd_pool_runs_side_by_side(client->pool) && survey->devices &&
                        client->devices_in_use && !(survey->devices & client->devices_in_use);
    return own <= HGD_SEPARATION_NEW && survey->separations == 1U << own && !is_elsewhere;
}

static bool is_ready_for(const struct hgd_worker_process *worker, uint64_t devices)
{
    return worker && worker->is_ready && !(devices & ~worker->devices_opened);
}

static bool is_fuller(const struct hgd_worker_process *a, const struct hgd_worker_process *b)
{
    if (a->survey.n_clients != b->survey.n_clients)
        return a->survey.n_clients > b->survey.n_clients;
    return a->pid < b->pid;
}

/* Of those that suit it and are ready for `devices`, if there are any. */
static struct hgd_worker_process *fullest(const struct hgd_client *client, enum fit fit,
                                          uint64_t devices)
{
    struct hgd_worker_process *best = NULL;
    struct hgd_worker_process *worker;
    LIST_FOREACH(worker, &client->pool->workers, pool_link)
        if (suits(worker, client, fit) && (!devices || is_ready_for(worker, devices)) &&
            (!best || is_fuller(worker, best)))
            best = worker;
    return best;
}

struct hgd_worker_process *hgd_placement_choose(struct hgd_client *client, const char **why)
{
    struct hgd_pool *pool = client->pool;
    hgd_placement_survey(pool, client);
    /* After a failure, by turns a worker that is known to work and a new one. */
    enum fit fit = client->migration.n_failures % 2   ? ANY
                   : hgd_pool_runs_side_by_side(pool) ? DESPITE_LONG_TURNS
                                                      : EXACT;
    struct hgd_worker_process *worker = fullest(client, fit, 0);
    uint64_t devices = client->devices_opened ?: client->devices_in_use;
    bool lacks_room =
        hgd_worker_processes_lack_room() &&
        !is_ready_for(hgd_spare_worker_find(hgd_pool_runs_side_by_side(pool)), devices);
    /* A newcomer finds out when it opens the device, by when there may be room. */
    lacks_room = lacks_room && (client->devices_opened || !hgd_worker_processes_are_exiting());
    if (!worker && (lacks_room || !hgd_pool_worker_is_affordable(pool, client->info.tenant)))
        worker = fullest(client, ANY, 0);
    if (!worker && lacks_room && client->devices_opened) {
        *why = "the device has no room for another worker";
        return NULL;
    }
    worker = worker ?: hgd_pool_worker_add(pool, &client->info, why);
    if (worker && lasts(hgd_placement_separation(client)))
        worker->owner = client->info.id;
    return worker;
}

struct hgd_worker_process *hgd_placement_find_own(struct hgd_client *client,
                                                  enum hgd_separation separation, const char **why)
{
    enum hgd_separation former = client->separation;
    client->separation = HGD_MAX(separation, hgd_placement_separation(client));
    struct hgd_worker_process *worker = hgd_placement_choose(client, why);
    client->separation = former;
    return worker;
}

struct hgd_worker_process *hgd_placement_find_ready(struct hgd_client *client)
{
    struct hgd_pool *pool = client->pool;
    hgd_placement_survey(pool, client);
    struct hgd_worker_process *worker = fullest(client, EXACT, client->devices_opened);
    if (worker || !hgd_pool_worker_is_affordable(pool, client->info.tenant))
        return worker;
    bool side_by_side = hgd_pool_runs_side_by_side(pool);
    const char *why;
    if (is_ready_for(hgd_spare_worker_find(side_by_side), client->devices_opened))
        return hgd_pool_worker_add(pool, &client->info, &why);
    hgd_spare_worker_renew_now(side_by_side);
    return NULL;
}

struct hgd_worker_process *hgd_placement_find_any(struct hgd_client *client)
{
    struct hgd_pool *pool = client->pool;
    const char *why;
    if (is_ready_for(hgd_spare_worker_find(hgd_pool_runs_side_by_side(pool)),
                     client->devices_in_use) &&
        hgd_pool_worker_is_affordable(pool, client->info.tenant))
        return hgd_pool_worker_add(pool, &client->info, &why);
    hgd_placement_survey(pool, client);
    return fullest(client, ANY, 0);
}

struct hgd_worker_process *hgd_placement_find_fuller(const struct hgd_client *client)
{
    const struct hgd_worker_process *own = client->worker;
    if (own->survey.separations != 1U << hgd_placement_separation(client))
        return NULL;
    struct hgd_worker_process *worker = fullest(client, EXACT, client->devices_opened);
    return worker && worker->survey.n_clients > 0 && is_fuller(worker, own) ? worker : NULL;
}
