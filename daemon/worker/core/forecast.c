#include "daemon/worker/core/forecast.h"

#include "common/util.h"

#define N_TO_TRUST 4
#define N_TO_TRUST_AGAIN 256
/* Launches are alike if they differ by less than this fraction. */
#define ALIKE_DIVISOR 8
/* The usual time falls at once, and rises by this fraction of the difference. */
#define RISE_DIVISOR 16
#define MARGIN_NS (20 * HGD_NS_PER_US)
#define MARGIN_DIVISOR 128

uint64_t hgd_forecast_ns(const struct hgd_forecast *forecast)
{
    uint64_t margin_ns = MARGIN_NS + forecast->usual_ns / MARGIN_DIVISOR;
    bool is_trusted = forecast->n_alike >= N_TO_TRUST && forecast->n_doubts == 0;
    return is_trusted ? forecast->usual_ns - HGD_MIN(forecast->usual_ns, margin_ns) : 0;
}

void hgd_forecast_learn(struct hgd_forecast *forecast, uint64_t seen_ns, bool was_asleep)
{
    uint64_t usual_ns = forecast->usual_ns, given_ns = hgd_forecast_ns(forecast);
    if (was_asleep && given_ns > 0) {
        /* A late timer says nothing about the graph. */
        if (seen_ns <= given_ns)
            *forecast = (struct hgd_forecast){ .n_doubts = N_TO_TRUST_AGAIN };
        return;
    }
    forecast->n_doubts -= forecast->n_doubts > 0;
    if (usual_ns == 0 || seen_ns < usual_ns - usual_ns / ALIKE_DIVISOR)
        forecast->n_alike = 0;
    forecast->n_alike = HGD_MIN(forecast->n_alike + 1, N_TO_TRUST);
    uint64_t above_ns = HGD_MIN(seen_ns - usual_ns, usual_ns / ALIKE_DIVISOR);
    forecast->usual_ns =
        usual_ns == 0 || seen_ns < usual_ns ? seen_ns : usual_ns + above_ns / RISE_DIVISOR;
}

/* The two steps balance where one reading in twenty is above. */
void hgd_lateness_learn(struct hgd_lateness *lateness, uint64_t late_ns)
{
    if (late_ns > lateness->ns)
        lateness->ns += lateness->ns / 8 + HGD_NS_PER_US;
    else
        lateness->ns -= lateness->ns / 128;
}
