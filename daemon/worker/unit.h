/* One device as the worker keeps it. It is opened when a client first asks for it. */
#pragma once

#include "daemon/backends/backend.h"
#include "proto/order.pb-c.h"

#include <sys/queue.h>

/* So that a page has a word for each track of every priority. */
#define HGD_MAX_BUSY_TRACKS 128

struct hgd_client;

/* chore.c's: the chores that wait for the device to be quiet. */
struct hgd_quiet {
    TAILQ_HEAD(, hgd_chore) chores;
    size_t n_awaited;
    bool is_running;
    uint64_t since_ns, hold_ns;
};

struct hgd_unit {
    uint32_t ordinal;
    struct hgd_device_info info;
    struct hgd_device *device; /* NULL until it is open. */
    SLIST_HEAD(, hgd_opening) openings;
    /* Host memory that the device can copy a word into, for each track. */
    uint64_t *words;
    uint64_t words_address;

    /* track.c's. */
    TAILQ_HEAD(, hgd_track) idle_tracks[HGD_PRIORITY_COUNT];
    TAILQ_HEAD(, hgd_task) waiting[HGD_PRIORITY_COUNT];
    uint32_t n_tracks, n_busy_tracks;
    size_t n_waiting;
    bool is_held;

    struct hgd_quiet quiet;
};

extern struct hgd_unit *hgd_units;
extern size_t hgd_n_units;

hipError_t hgd_units_init(unsigned n_devices);
/* NULL unless the device is open. */
struct hgd_unit *hgd_unit_get(uint32_t ordinal);
/* Opens the order's device for `client`, if any, and reports unless it returns an error. */
hipError_t hgd_unit_open(struct hgd_client *client, const Hgd__Order *order);
