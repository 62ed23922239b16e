#include "daemon/supervisor/memory/room.h"

#include "daemon/supervisor/base/machine.h"
#include "daemon/supervisor/worker/spare_worker.h"

#include <stdlib.h>
#include <string.h>

#define HOST_RESERVE_BYTES (256 * HGD_MIB)

struct hgd_room hgd_rooms[HGD_MAX_DEVICES];
uint64_t hgd_n_swap_bytes;

uint64_t hgd_room_capacity(uint32_t device)
{
    uint64_t n_bytes = hgd_machine_device_bytes(device);
    return n_bytes -
           HGD_MIN(n_bytes, hgd_rooms[device].n_other_bytes + hgd_spare_worker_headroom(device));
}

int64_t hgd_room_free(uint32_t device)
{
    const struct hgd_room *room = &hgd_rooms[device];
    return (int64_t)(hgd_room_capacity(device) - room->n_coming_bytes - room->n_resident_bytes);
}

/* Of memory that is coming or leaving, the driver may have counted any part. */
void hgd_room_measure(uint32_t device, uint64_t n_free_bytes)
{
    struct hgd_room *room = &hgd_rooms[device];
    uint64_t n_bytes = hgd_machine_device_bytes(device);
    uint64_t most = n_bytes - HGD_MIN(n_bytes, n_free_bytes + room->n_resident_bytes);
    uint64_t least = most - HGD_MIN(most, room->n_coming_bytes + room->n_leaving_bytes);
    if (!hgd_machine->is_native)
        room->n_other_bytes = HGD_MIN(HGD_MAX(room->n_other_bytes, least), most);
}

/* The CPU device's own memory is the host's too. */
uint64_t hgd_swap_limit(void)
{
    static uint64_t n_auto_bytes = HGD_AUTO;
    if (n_auto_bytes == HGD_AUTO) {
        uint64_t n_bytes =
            HGD_MIN(uv_get_total_memory(), uv_get_constrained_memory() ?: UINT64_MAX);
        for (uint32_t i = 0; hgd_machine->is_native && i < hgd_machine->n_devices; i++)
            n_bytes -= HGD_MIN(n_bytes, hgd_machine_device_bytes(i));
        n_auto_bytes = n_bytes / 2;
    }
    return hgd_config.n_swap_bytes == HGD_AUTO ? n_auto_bytes : hgd_config.n_swap_bytes;
}

bool hgd_host_has_room(uint64_t n_bytes)
{
    static const char key[] = "MemAvailable:";
    uint64_t n_available = UINT64_MAX;
    FILE *file = fopen("/proc/meminfo", "re");
    for (char line[128]; file && n_available == UINT64_MAX && fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0)
            n_available = strtoull(line + strlen(key), NULL, 10) * HGD_KIB;
    if (file)
        fclose(file);
    return n_available >= n_bytes + HOST_RESERVE_BYTES;
}
