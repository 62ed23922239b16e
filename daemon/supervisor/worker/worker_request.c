#include "daemon/supervisor/worker/worker_request.h"

#include <assert.h>

Hgd__WorkerRequest *hgd_worker_request_init(struct hgd_worker_request *request,
                                            Hgd__WorkerRequest__KindCase kind, uint64_t client)
{
    assert(!request->is_pending);
    *request = (struct hgd_worker_request){ .message = HGD__WORKER_REQUEST__INIT };
    request->message.kind_case = kind;
    request->message.client = client;
    if (kind == HGD__WORKER_REQUEST__KIND_MAP)
        hgd__map__init(request->message.map = &request->map);
    else if (kind == HGD__WORKER_REQUEST__KIND_ADD_CODE)
        hgd__code__init(request->message.add_code = &request->code);
    else if (kind == HGD__WORKER_REQUEST__KIND_SWAP)
        hgd__swap__init(request->message.swap = &request->swap);
    else if (kind == HGD__WORKER_REQUEST__KIND_RESUME)
        hgd__resume__init(request->message.resume = &request->resume);
    else if (kind == HGD__WORKER_REQUEST__KIND_VARIABLE_ROOM)
        hgd__device_bytes__init(request->message.variable_room = &request->device_bytes);
    else if (kind == HGD__WORKER_REQUEST__KIND_SET_STACK)
        hgd__device_bytes__init(request->message.set_stack = &request->device_bytes);
    else if (kind == HGD__WORKER_REQUEST__KIND_SEND_CODE)
        hgd__send_code__init(request->message.send_code = &request->send_code);
    return &request->message;
}
