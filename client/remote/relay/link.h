/* The way to the gateway, over one connection after another. It keeps what a cut could lose, and
 * sends that again. */
#pragma once

#include "proto/net/connection.h"

/* The two are called with the lock, before and after the kept frames go on a later connection. */
void hgd_link_init(struct hgd_connection *first, void (*before)(void), void (*after)(void));

/* Waits while there is no connection. Frames are sent between the two, and go nowhere once the link
 * has ended. What those two would send again is to be changed there too. */
void hgd_link_lock(void);
void hgd_link_unlock(void);
void hgd_link_send(enum hgd_remote_type type, const void *head, size_t n_head_bytes,
                   const void *rest, size_t n_rest_bytes);

/* These are for the thread that receives. The second frees the connection. */
void hgd_link_acknowledge(uint64_t n_frames);
void hgd_link_go_down(void);
void hgd_link_go_up(struct hgd_connection *connection, uint64_t n_frames);

/* Tells the gateway, if that is quick, and closes the connection for good. A cause is logged. */
void hgd_link_end(const char *cause);
bool hgd_link_has_ended(void);
