/* A byte queue in shared memory, with one writer and one reader. Each end keeps its own position
 * privately and publishes a copy, so whatever the other end writes, it stays within the ring. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define HGD_RING_BYTES (256U << 10)
/* Two cache lines, because processors fetch them in pairs. */
#define HGD_OWN_LINE _Alignas(128)

struct hgd_ring {
    HGD_OWN_LINE _Atomic uint64_t n_written;
    HGD_OWN_LINE _Atomic uint64_t n_read;
    HGD_OWN_LINE _Atomic uint32_t reader_watches; /* If not, the writer must wake it. */
    HGD_OWN_LINE uint8_t bytes[HGD_RING_BYTES];
};

struct hgd_ring_end {
    struct hgd_ring *ring;
    uint64_t position;
    uint64_t limit; /* How far this end may go, as of its last look at the other's position. */
};

/* Copies in as much as fits and returns how much that was. The reader sees it once published. */
size_t hgd_ring_write(struct hgd_ring_end *writer, const void *bytes, size_t n_bytes);
/* Returns true if the reader has to be woken. */
bool hgd_ring_publish(struct hgd_ring_end *writer);

/* Copies out up to `n_bytes` and returns how many there were, or -EBADMSG if the writer's position
 * is impossible. The writer may reuse the room once it is released. */
ssize_t hgd_ring_read(struct hgd_ring_end *reader, void *bytes, size_t n_bytes);
void hgd_ring_release(struct hgd_ring_end *reader);
bool hgd_ring_is_empty(const struct hgd_ring_end *reader);
/* The reader is polling, and needs no waking. */
void hgd_ring_watch(struct hgd_ring_end *reader);
/* Stops polling. Returns false, and keeps watching, if bytes came meanwhile. */
bool hgd_ring_unwatch(struct hgd_ring_end *reader);
