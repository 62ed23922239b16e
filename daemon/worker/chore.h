/* Slow back-end calls, made on libuv's threads so that the dispatcher keeps launching. */
#pragma once

#include "daemon/worker/loop.h"
#include "daemon/worker/unit.h"

/* A member of whatever the chore needs. */
struct hgd_chore {
    void (*run)(struct hgd_chore *chore);  /* On another thread. */
    void (*done)(struct hgd_chore *chore); /* Then on the dispatcher, which may free or reuse it. */

    uv_work_t work;
    struct hgd_unit *quiet_unit;
    bool is_awaited;
    uint64_t number; /* In order of starting. */
    TAILQ_ENTRY(hgd_chore) link;
};

void hgd_chore_start(struct hgd_chore *chore);
/* For a call that stalls: it runs while the device has nothing running, after such chores that came
 * earlier, and new work is held meanwhile. If no such moment comes, work is held to bring one
 * about: soon if a client `is_awaited` on it, and otherwise seldom and briefly. */
void hgd_chore_start_quiet(struct hgd_chore *chore, struct hgd_unit *unit, bool is_awaited);
/* Runs it after the chores that wait for quiet on `unit`, or if none do, after those now running.
 */
void hgd_chore_start_last(struct hgd_chore *chore, struct hgd_unit *unit);

void hgd_chores_poll(void);
bool hgd_chores_are_waiting(void);
