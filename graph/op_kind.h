/* What there is to know about each kind of operation, in one row. It is for graph/op.c and
 * graph/wire.c, through which everyone else asks. */
#pragma once

#include "graph/op.h"
#include "proto/command.pb-c.h"

/* Room for any kind's message, and for what that points to. */
union hgd_wire_body {
    ProtobufCMessage base;
    struct {
        Hgd__Kernel message;
        uint32_t shape[9];
    } kernel;
    Hgd__Blas blas;
};

/* A member of struct hgd_op, and where it travels: in the kind's message, or in the Op itself if
 * the kind has none. Two operations of a kind are equal if these are. */
struct hgd_op_field {
    uint16_t in_op, in_message, n_bytes;
};

struct hgd_op_kind_row {
    const char *name, *noun;
    enum hgd_op_class op_class;
    /* The functions are optional. */
    hipError_t (*check)(const struct hgd_op *op);
    struct hgd_accesses (*accesses)(struct hgd_op *op);
    /* Without this, a kind uses its device if it names memory. */
    bool (*uses_device)(const struct hgd_op *op);

    Hgd__Op__KindCase wire_kind; /* Not set for HGD_CLASS_CLIENT. */
    const ProtobufCMessageDescriptor *message;
    const struct hgd_op_field *fields; /* Ends with one of no bytes. */
    /* For what `fields` cannot say. */
    void (*to_wire)(const struct hgd_op *op, union hgd_wire_body *body);
    bool (*from_wire)(const ProtobufCMessage *body, struct hgd_op *op);
    bool (*same)(const struct hgd_op *a, const struct hgd_op *b);
};

extern const struct hgd_op_kind_row hgd_op_kinds[HGD_OP_KIND_COUNT];
