/* The daemon's settings: the defaults, then the configuration file, then the command line. */
#pragma once

#include "base/ranges.h"

#include <stddef.h>

#define HGD_MAX_LISTENERS 16

struct hgd_network_config {
    char *urls[HGD_MAX_LISTENERS];
    size_t n_urls;
    char *certificate, *key, *client_authority; /* Paths, or NULL. */
    bool allows_plaintext;
    uint32_t timeout_ms;
};

struct hgd_config {
    char *listen[HGD_MAX_LISTENERS];
    size_t n_listen;
    struct hgd_network_config network;
    const char *backend;
    unsigned n_cpu_devices;
    char *rocm_library; /* NULL for the usual places. */
    bool plain_memory;
    struct hgd_range arena;
    bool has_spare;
    uint64_t kernel_timeout_ms; /* 0 for none. */
    bool quiet;
    int ready_fd; /* Or -1. */
};

extern struct hgd_config hgd_config;

/* Fills hgd_config. Exits after --help, --version and --check, and after naming a mistake. */
void hgd_config_read(int argc, char **argv);
