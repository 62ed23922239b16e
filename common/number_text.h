/* Whole numbers and sizes, as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HGD_SIZE_UNITS "KMGT"
#define HGD_SIZE_HINT "a whole number with K, M, G or T, as in 8G or 8GiB"

/* Decimal, or hexadecimal after 0x. Returns what follows, or NULL if there is no such number. */
const char *hgd_scan_number(const char *text, uint64_t *out);
/* 8G, 8Gi and 8GiB are the same. 8GB is refused, as it may mean powers of ten. */
bool hgd_scan_size(const char *text, uint64_t *out);
