/* BLAS operations through cuBLAS, which is loaded when a client first wants it.
 *
 * cuBLAS may load code for any shape that it has not met, and that stalls. So a new shape is first
 * warmed: its call is captured, which loads the code and runs nothing. On a stream a call has
 * cuBLAS's own workspace. In a graph it has none, since nodes and graphs run side by side. */
#pragma once

#include "daemon/backends/gpu/driver.h"

/* As those of struct hgd_backend. */
hipError_t hgd_cublas_load(struct hgd_reason *why);
bool hgd_cublas_is_cold(unsigned ordinal, const struct hgd_op *op);
hipError_t hgd_cublas_warm(struct hgd_backend_device *dev, const struct hgd_op *op);

/* As those of struct hgd_vendor_op. The node is a child graph. */
hipError_t hgd_cublas_submit(hipStream_t stream, const struct hgd_op *op);
hipError_t hgd_cublas_node_add(const struct hgd_node_site *site, const struct hgd_vendor_node *node,
                               hipGraphNode_t *out);
