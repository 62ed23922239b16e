/* While a client is parked, the supervisor answers its doorbell in a worker's place. */
#pragma once

#include "daemon/supervisor/client/client.h"

/* `rang` is called whenever a watched client has written past its `ring_position`, perhaps at once;
 * and for one that cannot be watched, which would otherwise wait for ever. */
void hgd_doorbells_init(void (*rang)(struct hgd_client *client));
void hgd_doorbell_watch(struct hgd_client *client);
void hgd_doorbell_unwatch(const struct hgd_client *client);
