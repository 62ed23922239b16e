#include "daemon/supervisor/state/state_file.h"

#include "common/util.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DAMAGED "its state is damaged"
#define NO_MEMORY "there is no memory to read its state"

size_t hgd_state_entry_size(size_t n_message_bytes)
{
    return sizeof(struct hgd_state_entry) + hgd_align_up(n_message_bytes, sizeof(uint64_t));
}

static uint64_t checksum_of(const struct hgd_state_entry *entry)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    uint64_t sum;
    crypto_shorthash((uint8_t *)&sum, (const uint8_t *)&entry->key,
                     hgd_state_entry_size(entry->n_message_bytes) - sizeof sum, key);
    return sum;
}

void hgd_state_entry_seal(struct hgd_state_entry *entry)
{
    entry->checksum = checksum_of(entry);
}

/* By key, and then by age. */
static int compare(const void *left, const void *right)
{
    const struct hgd_state_entry *a = *(struct hgd_state_entry *const *)left;
    const struct hgd_state_entry *b = *(struct hgd_state_entry *const *)right;
    if (a->key.kind != b->key.kind)
        return a->key.kind < b->key.kind ? -1 : 1;
    if (a->key.first != b->key.first)
        return a->key.first < b->key.first ? -1 : 1;
    if (a->key.second != b->key.second)
        return a->key.second < b->key.second ? -1 : 1;
    return a < b ? -1 : 1;
}

static void keep_latest(struct hgd_state_entries *entries)
{
    size_t n = entries->n;
    if (n > 0)
        qsort((void *)entries->at, n, sizeof *entries->at, compare);
    entries->n = 0;
    for (size_t i = 0; i < n; i++) {
        struct hgd_state_entry *entry = entries->at[i];
        if (!entry->is_removal &&
            (i + 1 == n || memcmp(&entry->key, &entries->at[i + 1]->key, sizeof entry->key) != 0))
            entries->at[entries->n++] = entry;
    }
}

const char *hgd_state_file_read(int fd, uint64_t n_bytes, struct hgd_state_entries *out)
{
    *out = (struct hgd_state_entries){ .file = malloc(n_bytes + 1) };
    if (!out->file)
        return NO_MEMORY;
    for (ssize_t n, n_read = 0; (uint64_t)n_read < n_bytes; n_read += n)
        if ((n = pread(fd, out->file + n_read, n_bytes - (uint64_t)n_read, n_read)) <= 0)
            return "its state is cut short";
    for (size_t at = 0; at < n_bytes;) {
        struct hgd_state_entry *entry = (struct hgd_state_entry *)(out->file + at);
        if (n_bytes - at < sizeof *entry ||
            n_bytes - at < hgd_state_entry_size(entry->n_message_bytes) ||
            entry->checksum != checksum_of(entry))
            return DAMAGED;
        if (!HGD_RESERVE(out->at, out->capacity, out->n + 1))
            return NO_MEMORY;
        out->at[out->n++] = entry;
        at += hgd_state_entry_size(entry->n_message_bytes);
    }
    keep_latest(out);
    return NULL;
}

void hgd_state_entries_fini(struct hgd_state_entries *entries)
{
    free((void *)entries->at);
    free(entries->file);
}
