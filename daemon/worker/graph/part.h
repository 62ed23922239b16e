/* The device work of one part of a graph, and the vendor graph that runs it. Changes to its nodes
 * travel with the next launch and take effect when that is prepared, so launches that still wait
 * keep the parameters that they were sent with.
 *
 * A function with a `budget` looks at about that many nodes and lowers it by them. It returns
 * whether it has finished, and otherwise goes on from there when it is called again. */
#pragma once

#include "daemon/worker/client/client.h"
#include "daemon/worker/core/forecast.h"

/* Taken from the end. No node has two. */
struct hgd_patches {
    struct hgd_patch *all;
    size_t n, capacity;
};

struct hgd_part {
    struct hgd_flat *work; /* As of the last launch prepared. Its graph owns it. */
    struct hgd_device *device;
    bool has_work; /* Some node is, or has been, more than empty. */
    bool is_cold;  /* Some node may be, so building it is an exclusive job. */
    size_t n_kernels;
    uint32_t width;                            /* Updates never lower it. */
    struct hgd_backend_device *backend_device; /* Of its tenant's partition, once it is bound. */
    uint64_t client_id;
    struct hgd_vendor_graph *vendor_graph; /* NULL if it has to be built. */
    bool is_checked;                       /* Its nodes were bound, or one failed with `err`, */
    hipError_t err;
    uint64_t epoch; /* at this epoch of the client. */
    struct {
        size_t n_nodes;
        uint64_t epoch, newest;
    } binding; /* How far that has got. */
    struct hgd_forecast forecast;
    struct hgd_patches pending;
    struct hgd_record **update_of; /* By node: the update that gave it its operation, if any. */
    uint32_t *patch_of;            /* By node: its place in `pending`, if it is there. */
    size_t n_released;
};

/* Any thread. `device` may be NULL. */
void hgd_part_init(struct hgd_part *part, struct hgd_flat *work, struct hgd_device *device);
/* Lets go of all that it has, which for a part that has only been initialised is nothing. */
bool hgd_part_release(struct hgd_part *part, size_t *budget);

/* Whether `err` still says how binding it would end. */
static inline bool hgd_part_is_checked(const struct hgd_part *part,
                                       const struct hgd_worker_client *client)
{
    return part->is_checked && (part->err ? client->epoch : client->removal_epoch) <= part->epoch;
}

/* Checks the nodes against what the client has, and sets `err`. */
bool hgd_part_bind(struct hgd_part *part, const struct hgd_worker_client *client, size_t *budget);
/* Builds the vendor graph of a bound part. Any thread, while nothing binds it or applies patches.
 */
hipError_t hgd_part_build(const struct hgd_part *part, struct hgd_vendor_graph **out);

hipError_t hgd_part_patch(struct hgd_part *part, uint32_t node, const struct hgd_op *op,
                          struct hgd_record *update);
/* Hands over the changes since the last call. */
struct hgd_patches hgd_part_take_patches(struct hgd_part *part);
/* Changes the nodes, and uses up `patches`. */
bool hgd_part_apply(struct hgd_part *part, const struct hgd_worker_client *client,
                    struct hgd_patches *patches, size_t *budget);

/* For a part with a vendor graph. `*running`, which starts as NULL, is to be unreferenced when
 * the launch has ended. */
hipError_t hgd_part_submit(struct hgd_part *part, struct hgd_backend_queue *queue,
                           struct hgd_vendor_graph **running);
/* Accepts NULL. */
void hgd_vendor_graph_unref(struct hgd_vendor_graph *vendor_graph);
