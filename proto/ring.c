#include "proto/ring.h"

#include "common/util.h"

#include <errno.h>
#include <string.h>

size_t hgd_ring_write(struct hgd_ring_end *writer, const void *bytes, size_t n_bytes)
{
    struct hgd_ring *ring = writer->ring;
    if (writer->limit - writer->position < n_bytes) /* Partner: hgd_ring_release. */
        writer->limit = atomic_load_explicit(&ring->n_read, memory_order_acquire) + HGD_RING_BYTES;

    size_t n_free = HGD_MIN(writer->limit - writer->position, HGD_RING_BYTES);
    size_t n = HGD_MIN(n_bytes, n_free);
    size_t offset = writer->position % HGD_RING_BYTES;
    size_t n_first = HGD_MIN(n, HGD_RING_BYTES - offset);
    memcpy(ring->bytes + offset, bytes, n_first);
    memcpy(ring->bytes, (const uint8_t *)bytes + n_first, n - n_first);
    writer->position += n;
    return n;
}

bool hgd_ring_publish(struct hgd_ring_end *writer)
{
    /* Partner: hgd_ring_unwatch. Either it sees these bytes, or this sees that it has stopped. */
    atomic_store(&writer->ring->n_written, writer->position);
    if (atomic_load(&writer->ring->reader_watches))
        return false;
    atomic_store_explicit(&writer->ring->reader_watches, 1, memory_order_relaxed); /* Wake once. */
    return true;
}

ssize_t hgd_ring_read(struct hgd_ring_end *reader, void *bytes, size_t n_bytes)
{
    struct hgd_ring *ring = reader->ring;
    if (reader->limit - reader->position < n_bytes) { /* Partner: hgd_ring_publish. */
        uint64_t n_written = atomic_load_explicit(&ring->n_written, memory_order_acquire);
        if (n_written - reader->position > HGD_RING_BYTES)
            return -EBADMSG;
        reader->limit = n_written;
    }
    size_t n = HGD_MIN(n_bytes, reader->limit - reader->position);
    size_t offset = reader->position % HGD_RING_BYTES;
    size_t n_first = HGD_MIN(n, HGD_RING_BYTES - offset);
    memcpy(bytes, ring->bytes + offset, n_first);
    memcpy((uint8_t *)bytes + n_first, ring->bytes, n - n_first);
    reader->position += n;
    return (ssize_t)n;
}

void hgd_ring_release(struct hgd_ring_end *reader)
{
    atomic_store_explicit(&reader->ring->n_read, reader->position, memory_order_release);
}

bool hgd_ring_is_empty(const struct hgd_ring_end *reader)
{
    /* Fetching the next command's line alongside the position overlaps the two cache misses. */
    __builtin_prefetch(reader->ring->bytes + reader->position % HGD_RING_BYTES);
    return atomic_load(&reader->ring->n_written) == reader->position;
}

void hgd_ring_watch(struct hgd_ring_end *reader)
{
    atomic_store(&reader->ring->reader_watches, 1);
}

bool hgd_ring_unwatch(struct hgd_ring_end *reader)
{
    atomic_store(&reader->ring->reader_watches, 0);
    if (hgd_ring_is_empty(reader))
        return true;
    hgd_ring_watch(reader);
    return false;
}
