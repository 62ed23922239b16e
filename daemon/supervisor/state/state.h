/* The supervisor's state, as another daemon would need it at any moment: proto/state.proto. Changes
 * take effect together, at the end of the loop's turn or before someone is told of them. */
#pragma once

#include "daemon/supervisor/state/state_file.h"

/* How many daemons have had these sessions before. Numbers that must not meet an earlier daemon's
 * start at the second. */
extern uint64_t hgd_generation;
#define HGD_GENERATION_BASE (hgd_generation << 40)
/* While it is set, no limit refuses anything, and addresses are had where they are asked for. */
extern bool hgd_is_restoring;

/* After hgd_keeper_start. Returns 0 or negative errno. */
int hgd_state_init(void);

/* For when it cannot be kept. That is logged once, and no daemon can take over from then on. */
void hgd_state_give_up(const char *cause);

/* `message` and `fds` may be NULL. */
void hgd_state_put(struct hgd_state_key key, const ProtobufCMessage *message,
                   const struct hgd_fds *fds);
void hgd_state_put_number(struct hgd_state_key key, uint64_t number, int fd);
void hgd_state_remove(struct hgd_state_key key);
void hgd_state_commit(void);

/* Calls `run` after the next commit. */
void hgd_state_defer(void (*run)(int fd, uint64_t number), int fd, uint64_t number);
/* A descriptor that an entry has named must keep its number until then. Accepts -1. */
void hgd_state_close(int fd);
