/* Finds out afresh who is busy, and how much room the GPUs have. */
#pragma once

#include <stdint.h>

/* How many surveys have begun and ended, and when the last that ended began. */
extern struct hgd_surveys {
    uint64_t n_begun, n_ended, time_ms;
} hgd_surveys;

/* Does nothing while one is going on. */
void hgd_survey_start(void (*done)(void));
