/* The file of a daemon's state: entries one after another, each with a checksum. A later entry
 * replaces or removes an earlier one with its key. Only the build that wrote it reads it. */
#pragma once

#include "proto/packet.h"
#include "proto/state.pb-c.h"

#include <stdbool.h>

struct hgd_state_key {
    uint64_t kind, first, second;
};
#define HGD_STATE_KEY(name, ...)                                                                   \
    ((struct hgd_state_key){ HGD__STATE_KIND__STATE_##name, __VA_ARGS__ })

struct hgd_state_entry {
    uint64_t checksum; /* Of the rest. */
    struct hgd_state_key key;
    uint32_t n_message_bytes;
    uint16_t n_fds;
    bool is_removal;
    int fds[HGD_MAX_PACKET_FDS];
    _Alignas(uint64_t) uint8_t message[];
};

size_t hgd_state_entry_size(size_t n_message_bytes);
/* Once it is filled in. */
void hgd_state_entry_seal(struct hgd_state_entry *entry);

/* The entries that count, in the order of their keys. */
struct hgd_state_entries {
    struct hgd_state_entry **at;
    size_t n, capacity;
    uint8_t *file;
};

/* Reads the first `n_bytes`. Returns NULL, or what is wrong. The second is due in any case. */
const char *hgd_state_file_read(int fd, uint64_t n_bytes, struct hgd_state_entries *out);
void hgd_state_entries_fini(struct hgd_state_entries *entries);
