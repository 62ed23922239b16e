#include "daemon/supervisor/state/state.h"

#include "common/log.h"
#include "common/util.h"
#include "daemon/supervisor/state/keeper_page.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <uv.h>

/* The file is rewritten once it has doubled, and grown by this. */
#define SLACK_BYTES HGD_MIB

uint64_t hgd_generation;
bool hgd_is_restoring;

static struct buffer {
    uint8_t *bytes;
    size_t n, capacity;
} changes;
static int file = -1;
static uint64_t n_file_bytes, n_compact_bytes;

static struct deferred {
    void (*run)(int fd, uint64_t number);
    int fd;
    uint64_t number;
} *deferred;
static size_t n_deferred, deferred_capacity;

void hgd_state_give_up(const char *cause)
{
    if (file < 0)
        return;
    hgd_log("sessions can no longer outlive this daemon: %s", cause);
    hgd_keeper_page->state = 0;
    close(file);
    file = -1;
}

/* Zeroed. NULL if the state is not kept. */
static struct hgd_state_entry *append(struct buffer *buffer, size_t n_message_bytes)
{
    size_t n_bytes = hgd_state_entry_size(n_message_bytes);
    if (file >= 0 && !HGD_RESERVE(buffer->bytes, buffer->capacity, buffer->n + n_bytes))
        hgd_state_give_up(strerror(ENOMEM));
    if (file < 0 || !buffer->bytes)
        return NULL;
    buffer->n += n_bytes;
    return memset(buffer->bytes + buffer->n - n_bytes, 0, n_bytes);
}

void hgd_state_put(struct hgd_state_key key, const ProtobufCMessage *message,
                   const struct hgd_fds *fds)
{
    struct hgd_state_entry *entry =
        append(&changes, message ? protobuf_c_message_get_packed_size(message) : 0);
    if (!entry)
        return;
    entry->key = key;
    if (message)
        entry->n_message_bytes = (uint32_t)protobuf_c_message_pack(message, entry->message);
    for (size_t i = 0; fds && i < fds->n; i++)
        entry->fds[entry->n_fds++] = fds->fd[i];
    hgd_state_entry_seal(entry);
}

void hgd_state_put_number(struct hgd_state_key key, uint64_t number, int fd)
{
    Hgd__NumberState message = HGD__NUMBER_STATE__INIT;
    message.number = number;
    hgd_state_put(key, &message.base, &(struct hgd_fds){ { fd }, fd >= 0 });
}

void hgd_state_remove(struct hgd_state_key key)
{
    struct hgd_state_entry *entry = append(&changes, 0);
    if (!entry)
        return;
    entry->key = key;
    entry->is_removal = true;
    hgd_state_entry_seal(entry);
}

/* Writes the buffer at that offset, and with one store makes that file the state. */
static void publish(int fd, uint64_t offset, const struct buffer *buffer)
{
    for (ssize_t n, n_written = 0; (size_t)n_written < buffer->n; n_written += n) {
        n = pwrite(fd, buffer->bytes + n_written, buffer->n - (size_t)n_written,
                   (off_t)offset + n_written);
        if (n <= 0) {
            hgd_state_give_up(strerror(errno));
            return;
        }
    }
    n_file_bytes = offset + buffer->n;
    hgd_keeper_page->state = (uint64_t)fd << HGD_STATE_LENGTH_BITS | n_file_bytes;
}

static int file_new(void)
{
    return memfd_create("hipgraph-state", MFD_CLOEXEC);
}

/* If it fails, the old file serves for longer. */
static void compact(void)
{
    struct hgd_state_entries entries;
    int fresh = hgd_state_file_read(file, n_file_bytes, &entries) ? -1 : file_new();
    struct buffer all = { 0 };
    for (size_t i = 0; i < entries.n && fresh >= 0; i++) {
        struct hgd_state_entry *copy = append(&all, entries.at[i]->n_message_bytes);
        if (copy)
            memcpy(copy, entries.at[i], hgd_state_entry_size(entries.at[i]->n_message_bytes));
    }
    if (fresh >= 0 && file >= 0)
        publish(fresh, 0, &all);
    if (fresh >= 0)
        close(file >= 0 ? file : fresh);
    file = fresh >= 0 && file >= 0 ? fresh : file;
    n_compact_bytes = n_file_bytes;
    free(all.bytes);
    hgd_state_entries_fini(&entries);
}

void hgd_state_commit(void)
{
    if (changes.n > 0 && file >= 0)
        publish(file, n_file_bytes, &changes);
    changes.n = 0;
    if (changes.capacity > SLACK_BYTES) {
        free(changes.bytes);
        changes = (struct buffer){ 0 };
    }
    for (size_t i = 0; i < n_deferred; i++)
        deferred[i].run(deferred[i].fd, deferred[i].number);
    n_deferred = 0;
}

void hgd_state_defer(void (*run)(int fd, uint64_t number), int fd, uint64_t number)
{
    if (HGD_RESERVE(deferred, deferred_capacity, n_deferred + 1)) {
        deferred[n_deferred++] = (struct deferred){ run, fd, number };
    } else {
        hgd_state_give_up(strerror(ENOMEM));
        run(fd, number);
    }
}

static void close_now(int fd, uint64_t unused)
{
    (void)unused;
    close(fd);
}

void hgd_state_close(int fd)
{
    if (fd >= 0)
        hgd_state_defer(close_now, fd, 0);
}

static void before_waiting(uv_prepare_t *handle)
{
    (void)handle;
    hgd_state_commit();
    if (file >= 0 && n_file_bytes > 2 * n_compact_bytes + SLACK_BYTES)
        compact();
}

int hgd_state_init(void)
{
    static uv_prepare_t handle;
    if ((file = file_new()) < 0)
        return -errno;
    uv_prepare_init(uv_default_loop(), &handle);
    uv_prepare_start(&handle, before_waiting);
    uv_unref((uv_handle_t *)&handle);
    return 0;
}
