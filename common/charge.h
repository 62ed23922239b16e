/* An amount that counts against a limit. A charge lives in the object that it pays for, and a
 * zeroed one is for nothing. Not thread safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct hgd_charge {
    uint64_t *total;
    uint64_t amount;
};

/* Adds to the charge and to `*total`, unless that would pass `limit`. One charge has one total. */
static inline bool hgd_charge_add(struct hgd_charge *charge, uint64_t *total, uint64_t limit,
                                  uint64_t amount)
{
    if (*total > limit || amount > limit - *total)
        return false;
    charge->total = total;
    charge->amount += amount;
    *total += amount;
    return true;
}

/* Makes it count towards another total, whatever that one's limit. */
static inline void hgd_charge_move(struct hgd_charge *charge, uint64_t *total)
{
    if (charge->total)
        *charge->total -= charge->amount;
    charge->total = total;
    *total += charge->amount;
}

static inline void hgd_charge_refund(struct hgd_charge *charge)
{
    if (charge->total)
        *charge->total -= charge->amount;
    *charge = (struct hgd_charge){ 0 };
}
