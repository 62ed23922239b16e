/* Sends work to streams, ordered with the null stream as their flags demand. Operations have been
 * checked, can travel, and are borrowed. The rules of capture do not apply here. */
#pragma once

#include "client/stream/stream.h"
#include "graph/op.h"

/* Has the worker open the operation's device, if it needs that. */
hipError_t hgd_op_open_device(const struct hgd_op *op);
/* For any operation but a kernel. Opens the device if need be. */
hipError_t hgd_stream_send(struct hgd_stream *stream, const struct hgd_op *op);
/* For one whose device is open, and whose kernel is loaded. */
hipError_t hgd_stream_send_prepared(struct hgd_stream *stream, const struct hgd_op *op);
/* For a launch of the worker's graph `exec`, which has `n_steps` steps. */
hipError_t hgd_stream_send_launch(struct hgd_stream *stream, uint32_t exec, size_t n_steps);
/* Those calls do this too. Afterwards the stream's point lies behind the leader's. */
hipError_t hgd_stream_follow_leader(struct hgd_stream *stream);
/* `send` has work for the leader, and is called once something needs that: at the next follow, or
 * by the second of these. If it fails, it is called again. */
void hgd_leader_defer(hipError_t (*send)(void));
hipError_t hgd_leader_catch_up(void);
/* Waits if this call has put a stream too far ahead of the device. */
hipError_t hgd_stream_throttle(void);
