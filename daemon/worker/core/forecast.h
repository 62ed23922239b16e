/* How long a graph usually runs, so that the dispatcher can sleep until shortly before its end.
 *
 * A GPU cannot wake the dispatcher, so a launch that ends during such a sleep is seen late. A
 * forecast is therefore given only after several launches in a row have taken alike, and after one
 * that was too long, only after hundreds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Both are zeroed at first. */
struct hgd_forecast {
    uint64_t usual_ns;
    uint32_t n_alike, n_doubts;
};

/* How late the dispatcher's timer wakes it: no later than this about 19 times in 20. */
struct hgd_lateness {
    uint64_t ns;
};

/* How long after a launch's start to be awake, or 0 if there is no telling. */
uint64_t hgd_forecast_ns(const struct hgd_forecast *forecast);
/* A launch was seen to have ended so long after its start. If the dispatcher `was_asleep` until
 * just then, it may have ended at any time before. */
void hgd_forecast_learn(struct hgd_forecast *forecast, uint64_t seen_ns, bool was_asleep);

void hgd_lateness_learn(struct hgd_lateness *lateness, uint64_t late_ns);
