#include "daemon/worker/resource/module.h"

#include "daemon/worker/client/mapping.h"
#include "daemon/worker/client/ring_reader.h"
#include "daemon/worker/core/dispatcher.h"
#include "daemon/worker/core/worker_response.h"
#include "daemon/worker/resource/code_cache.h"
#include "daemon/worker/resource/hostcall_server.h"
#include "daemon/worker/tenant/quota.h"

#include <stdlib.h>
#include <string.h>

#define NO_MEMORY "the worker is out of memory"

enum activity {
    IDLE,
    AWAITS_CODE,
    LOADS_OWN_MODULE,
};

/* What a module handle means. Until the client has been told that it is loaded, only this worker
 * knows of it, and the next one starts again when the client asks. */
struct hgd_module_binding {
    struct hgd_async_job job;
    struct hgd_code_waiter waiter;
    struct hgd_worker_client *client; /* NULL once that has given it up. */
    uint32_t handle;
    struct hgd_code *code;
    struct hgd_module *module; /* The code's, or this client's own. */
    uint64_t n_variable_bytes; /* Of its own. */
    struct hgd_charge charge;
    struct hgd_record *record; /* Once the client has been told. */
    enum activity activity;
    bool pauses_ring;
    hipError_t err;
    struct hgd_reason why;
    SLIST_HEAD(, hgd_module_function) functions;
    SLIST_HEAD(, hgd_mapping) variables;
    SLIST_ENTRY(hgd_module_binding) link; /* Among the pinned. */
};

static struct hgd_module_binding *binding_find(const struct hgd_worker_client *client,
                                               uint32_t handle)
{
    return handle < client->module_capacity ? client->modules[handle] : NULL;
}

/* NULL unless it is loaded. */
static struct hgd_module_binding *binding_get(const struct hgd_worker_client *client,
                                              uint32_t handle)
{
    struct hgd_module_binding *binding = binding_find(client, handle);
    return binding && binding->record ? binding : NULL;
}

static void answer(struct hgd_worker_client *client, hipError_t err, const char *reason)
{
    Hgd__Reply reply = HGD__REPLY__INIT;
    reply.error = err;
    if (err && err != hipErrorNotFound)
        reply.reason = (char *)reason;
    hgd_worker_client_reply(client, &reply);
}

static void binding_free(struct hgd_async_job *job)
{
    struct hgd_module_binding *binding = (struct hgd_module_binding *)job;
    hgd_code_unref(binding->code);
    free(binding);
}

static void unload_run(struct hgd_async_job *job)
{
    struct hgd_module_binding *binding = (struct hgd_module_binding *)job;
    hgd_backend->module_unload(binding->code->device->handle, binding->module);
}

/* For one that its client has given up, and that nothing uses. */
static void discard(struct hgd_module_binding *binding)
{
    hgd_charge_refund(&binding->charge);
    binding->job = (struct hgd_async_job){ .run = unload_run,
                                           .done = binding_free,
                                           .lane = binding->job.lane,
                                           .n_garbage_bytes = binding->n_variable_bytes };
    if (binding->module && binding->module != binding->code->module)
        hgd_async_job_start_exclusive(&binding->job, binding->code->device, false);
    else
        binding_free(&binding->job);
}

static struct hgd_per_device *per_device_of(const struct hgd_module_binding *binding)
{
    return &binding->client->per_device[binding->code->device->ordinal];
}

static void function_free(struct hgd_worker_client *client, struct hgd_module_function *function)
{
    struct hgd_module_function **link = &client->functions[function->handle];
    while (*link != function)
        link = &(*link)->next_device;
    *link = function->next_device;
    hgd_record_unref(function->record);
    free(function);
}

static void give_up(struct hgd_module_binding *binding)
{
    struct hgd_worker_client *client = binding->client;
    client->modules[binding->handle] = NULL;
    if (binding->record)
        hgd_worker_client_note_removal(client);
    for (struct hgd_module_function *function; (function = SLIST_FIRST(&binding->functions));) {
        SLIST_REMOVE_HEAD(&binding->functions, link);
        function_free(client, function);
    }
    for (struct hgd_mapping *mapping; (mapping = SLIST_FIRST(&binding->variables));) {
        SLIST_REMOVE_HEAD(&binding->variables, link);
        hgd_mapping_free(client, mapping);
    }
    hgd_record_unref(binding->record);
    per_device_of(binding)->n_variable_bytes -= binding->n_variable_bytes;
    client->n_loading -= binding->activity != IDLE;
    binding->client = NULL;
    bool pauses_ring = binding->pauses_ring;

    if (binding->activity == AWAITS_CODE)
        hgd_code_stop_waiting(binding->code, &binding->waiter);
    if (binding->activity == LOADS_OWN_MODULE)
        hgd_async_job_set_awaited(&binding->job, false);
    else if (binding->record && client->n_module_pins > 0)
        SLIST_INSERT_HEAD(&client->pinned_modules, binding, link);
    else
        discard(binding);
    if (pauses_ring)
        hgd_ring_reader_resume(client);
}

void hgd_modules_pin(struct hgd_worker_client *client)
{
    client->n_module_pins++;
}

void hgd_modules_unpin(struct hgd_worker_client *client)
{
    if (--client->n_module_pins > 0)
        return;
    for (struct hgd_module_binding *binding; (binding = SLIST_FIRST(&client->pinned_modules));) {
        SLIST_REMOVE_HEAD(&client->pinned_modules, link);
        discard(binding);
    }
}

static void notify(const struct hgd_worker_client *client, uint32_t handle, struct hgd_code *kept)
{
    Hgd__Code code = HGD__CODE__INIT;
    Hgd__Notice notice = HGD__NOTICE__INIT;
    notice.kind = kept ? HGD__NOTICE__KIND__KEEP_CODE : HGD__NOTICE__KIND__DROP_CODE;
    notice.client = client->id.address;
    notice.module = handle;
    if (kept) {
        code.device = kept->device->ordinal;
        code.hash = (ProtobufCBinaryData){ sizeof kept->hash, kept->hash };
        notice.code = &code;
    }
    hgd_worker_notify(&notice, kept ? kept->fd : -1);
}

/* The supervisor keeps the code once for all clients, and the journal only its hash. */
static void keep_for_next_worker(struct hgd_module_binding *binding)
{
    struct hgd_worker_client *client = binding->client;
    struct hgd_code *code = binding->code;
    if (!hgd_worker_client_record(client)->is_replayed) {
        if (code->fd >= 0)
            notify(client, binding->handle, code);
        Hgd__LoadModule message = HGD__LOAD_MODULE__INIT;
        message.module = binding->handle;
        message.device = code->device->ordinal;
        message.hash = (ProtobufCBinaryData){ sizeof code->hash, code->hash };
        Hgd__Command command = HGD__COMMAND__INIT;
        command.kind_case = HGD__COMMAND__KIND_LOAD_MODULE;
        command.load_module = &message;
        hgd_ring_reader_rewrite(client, &command);
    }
    binding->record = hgd_record_ref(hgd_worker_client_record(client));
}

static void set_activity(struct hgd_module_binding *binding, enum activity activity)
{
    binding->client->n_loading += (activity != IDLE) - (binding->activity != IDLE);
    binding->activity = activity;
}

/* Takes the next step for code that is ready. Returns the room that the client has to ask for
 * first, or 0. */
static uint64_t advance(struct hgd_module_binding *binding)
{
    const struct hgd_code *code = binding->code;
    /* Only now is the size of compressed code known. */
    uint32_t tenant = binding->client->tenant;
    const char *refusal = NULL;
    if (hgd_worker_client_is_answered(binding->client))
        hgd_worker_quota_overdraw(&binding->charge, tenant, HGD_QUOTA_CODE_BYTES,
                                  code->image->n_bytes);
    else
        refusal = hgd_worker_quota_take(&binding->charge, tenant, HGD_QUOTA_CODE_BYTES,
                                        code->image->n_bytes);
    if (refusal) {
        binding->err = hgd_fail(&binding->why, hipErrorOutOfMemory, "%s", refusal);
        return 0;
    }
    binding->module = code->module;
    if (binding->module)
        return 0;

    struct hgd_per_device *per_device = per_device_of(binding);
    uint64_t n_bytes = per_device->n_variable_bytes + HGD_MIN(code->n_variable_bytes, INT64_MAX);
    n_bytes = HGD_MAX(n_bytes, HGD_FREE_VARIABLE_BYTES);
    if (n_bytes > per_device->variable_room) {
        binding->err = hgd_fail(&binding->why, hipErrorOutOfMemory, "%s", "");
        return n_bytes;
    }
    binding->n_variable_bytes = code->n_variable_bytes;
    per_device->n_variable_bytes += binding->n_variable_bytes;
    set_activity(binding, LOADS_OWN_MODULE);
    hgd_async_job_start_load(&binding->job, code->device, true);
    return 0;
}

/* Answers the command in hand, and returns true, unless the load is still under way. */
static bool try_to_answer(struct hgd_module_binding *binding)
{
    struct hgd_worker_client *client = binding->client;
    Hgd__Reply reply = HGD__REPLY__INIT;
    if (binding->activity == IDLE && !binding->err && !binding->module)
        reply.n_bytes = advance(binding);
    if (binding->activity != IDLE)
        return false;

    hipError_t err = reply.error = binding->err;
    if (!err)
        keep_for_next_worker(binding);
    else if (err != hipErrorNotFound)
        reply.reason = binding->why.text;
    bool paused_ring = binding->pauses_ring;
    binding->pauses_ring = false;
    hgd_worker_client_reply(client, &reply);
    if (err)
        give_up(binding);
    if (paused_ring)
        hgd_ring_reader_resume(client);
    return true;
}

static void end_activity(struct hgd_module_binding *binding)
{
    set_activity(binding, IDLE);
    if (binding->pauses_ring)
        (void)try_to_answer(binding);
    else
        hgd_worker_client_note_load(binding->client);
}

static void load_run(struct hgd_async_job *job)
{
    struct hgd_module_binding *binding = (struct hgd_module_binding *)job;
    const struct hgd_code *code = binding->code;
    binding->err = hgd_backend->module_load(code->device->handle, code->image, code->binary,
                                            &binding->module, &binding->why);
    if (binding->err)
        binding->module = NULL;
}

static void load_done(struct hgd_async_job *job)
{
    struct hgd_module_binding *binding = (struct hgd_module_binding *)job;
    if (!binding->client)
        discard(binding);
    else if (!hgd_async_job_retry_with_room(job, binding->code->device, binding->err))
        end_activity(binding);
}

static void on_code(struct hgd_code_waiter *waiter, hipError_t err, const struct hgd_reason *why)
{
    struct hgd_module_binding *binding = HGD_CONTAINER(waiter, struct hgd_module_binding, waiter);
    binding->err = err;
    binding->why = *why;
    end_activity(binding);
}

/* Takes `code`. NULL if memory ran out. */
static struct hgd_module_binding *binding_new(struct hgd_worker_client *client, uint32_t handle,
                                              struct hgd_code *code)
{
    struct hgd_module_binding *binding = NULL;
    if (HGD_RESERVE(client->modules, client->module_capacity, (size_t)handle + 1))
        binding = malloc(sizeof *binding);
    if (!binding) {
        hgd_code_unref(code);
        return NULL;
    }
    uint64_t lane = hgd_worker_client_lane(client, HGD_LANE_CODE);
    *binding =
        (struct hgd_module_binding){ .job = { .run = load_run, .done = load_done, .lane = lane },
                                     .waiter.done = on_code,
                                     .client = client,
                                     .handle = handle,
                                     .code = code };
    if (!code->is_ready) {
        set_activity(binding, AWAITS_CODE);
        hgd_code_await(code, &binding->waiter, lane);
    }
    return client->modules[handle] = binding;
}

/* Code that came with the client leaves the cache if another client is refused room for it. */
static struct hgd_code *find_code(const struct hgd_worker_client *client, struct hgd_device *device,
                                  const uint8_t *hash)
{
    struct hgd_code *code = hgd_code_cache_find(device, hash);
    for (size_t i = 0; !code && i < client->n_brought_code; i++) {
        const struct hgd_code *brought = client->brought_code[i];
        if (brought->device == device && memcmp(brought->hash, hash, HGD_HASH_BYTES) == 0)
            code = hgd_code_cache_find_or_add_file(device, hash, brought->fd,
                                                   hgd_worker_client_lane(client, HGD_LANE_CODE));
    }
    return code;
}

/* Binds a free handle to the code that the worker has, or else to what the client has sent, which
 * may be nothing. */
static hipError_t bind_handle(struct hgd_worker_client *client, uint32_t handle,
                              struct hgd_device *device, const uint8_t *hash,
                              struct hgd_sent_code *sent, const char **reason)
{
    *reason = NO_MEMORY;
    struct hgd_code *code = find_code(client, device, hash);
    if (!code && sent->n_bytes == 0)
        return hipErrorNotFound;
    if (!code && (sent->bytes || sent->fd >= 0)) {
        struct hgd_charge charge = { 0 };
        const char *refusal =
            hgd_worker_quota_take(&charge, client->tenant, HGD_QUOTA_CODE_BYTES, sent->n_bytes);
        if (refusal)
            *reason = refusal;
        else if (!(code = hgd_code_cache_add(device, hash, sent, charge,
                                             hgd_worker_client_lane(client, HGD_LANE_CODE))))
            hgd_charge_refund(&charge);
    }
    return code && binding_new(client, handle, code) ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hgd_module_receive_file(struct hgd_worker_client *client,
                                   const Hgd__WorkerRequest *request, int fd)
{
    const Hgd__SendCode *message = request->send_code;
    struct hgd_device *device = hgd_worker_client_device(client, message->device);
    if (!device || client->has_ended || message->module >= HGD_MAX_MODULES)
        return hipErrorInvalidValue;
    struct hgd_sent_code sent = { .fd = fd, .n_bytes = request->n_code_bytes };
    Hgd__WorkerResponse response = HGD__WORKER_RESPONSE__INIT;
    response.id = request->id;
    const char *reason;
    if (!binding_find(client, message->module) &&
        (response.error =
             bind_handle(client, message->module, device, message->hash.data, &sent, &reason)))
        response.reason = (char *)reason;
    hgd_worker_respond(&response, -1);
    return hipSuccess;
}

hipError_t hgd_module_load(struct hgd_worker_client *client, const Hgd__LoadModule *message,
                           void **code)
{
    struct hgd_device *device = hgd_worker_client_device(client, message->device);
    if (!device || message->hash.len != HGD_HASH_BYTES || message->module >= HGD_MAX_MODULES)
        return hipErrorInvalidValue;
    struct hgd_module_binding *binding = binding_find(client, message->module);
    if (binding && (binding->record || binding->code->device != device ||
                    memcmp(binding->code->hash, message->hash.data, HGD_HASH_BYTES) != 0))
        return hipErrorInvalidValue;
    if (!binding) {
        struct hgd_sent_code sent = { *code, -1, message->code.len };
        const char *reason;
        hipError_t err =
            bind_handle(client, message->module, device, message->hash.data, &sent, &reason);
        *code = sent.bytes;
        if (err) {
            answer(client, err, reason);
            return hipSuccess;
        }
        binding = client->modules[message->module];
    }
    if (try_to_answer(binding))
        return hipSuccess;
    if (message->may_defer && !hgd_worker_client_is_answered(client)) {
        answer(client, hipErrorNotReady, "");
    } else {
        binding->pauses_ring = true;
        hgd_ring_reader_pause(client);
    }
    return hipSuccess;
}

void hgd_module_cancel_loading(struct hgd_worker_client *client)
{
    for (size_t i = 0; i < client->module_capacity && client->n_loading > 0; i++)
        if (client->modules[i] && client->modules[i]->activity != IDLE)
            give_up(client->modules[i]);
}

hipError_t hgd_module_bring_code(struct hgd_worker_client *client, const Hgd__Code *message, int fd)
{
    struct hgd_device *device = hgd_worker_client_open_device(client, message->device);
    if (!device || message->hash.len != HGD_HASH_BYTES)
        return hipErrorInvalidValue;
    if (!HGD_RESERVE(client->brought_code, client->brought_code_capacity,
                     client->n_brought_code + 1))
        return hipErrorOutOfMemory;
    struct hgd_code *code = hgd_code_cache_find_or_add_file(
        device, message->hash.data, fd, hgd_worker_client_lane(client, HGD_LANE_CODE));
    if (!code)
        return hipErrorOutOfMemory;
    client->brought_code[client->n_brought_code++] = code;
    return hipSuccess;
}

void hgd_module_drop_brought_code(struct hgd_worker_client *client)
{
    while (client->n_brought_code > 0)
        hgd_code_unref(client->brought_code[--client->n_brought_code]);
}

hipError_t hgd_module_unload(struct hgd_worker_client *client, uint32_t handle)
{
    if (handle >= HGD_MAX_MODULES)
        return hipErrorInvalidHandle;
    /* An earlier worker may have been cut short in this, or have been loading it. */
    struct hgd_module_binding *binding = binding_find(client, handle);
    if (!binding || !binding->record)
        hgd_worker_client_note_load(client);
    if (binding)
        give_up(binding);
    notify(client, handle, NULL);
    return hipSuccess;
}

void hgd_modules_free(struct hgd_worker_client *client)
{
    for (size_t i = 0; i < client->module_capacity; i++)
        if (client->modules[i])
            give_up(client->modules[i]);
    hgd_module_drop_brought_code(client);
    free((void *)client->brought_code);
    free((void *)client->modules);
    free((void *)client->functions);
}

const struct hgd_module_function *hgd_module_function_find(const struct hgd_worker_client *client,
                                                           uint32_t handle,
                                                           const struct hgd_device *device)
{
    const struct hgd_module_function *function =
        handle < client->function_capacity ? client->functions[handle] : NULL;
    while (function && function->device != device)
        function = function->next_device;
    return function;
}

static hipError_t add_function(struct hgd_module_binding *binding, const Hgd__GetFunction *message,
                               struct hgd_function_info *info, uint64_t *n_lacking_bytes,
                               struct hgd_reason *why)
{
    struct hgd_worker_client *client = binding->client;
    const struct hgd_device *device = binding->code->device;
    const struct hgd_kernel_info *kernel = hgd_image_kernel(binding->code->image, message->name);
    struct hgd_function *code;
    if (!kernel)
        return hipErrorNotFound;
    hipError_t err = hgd_hostcall_server_prepare(client, device, binding->code->image, kernel,
                                                 message->print_buffer, n_lacking_bytes, why);
    err = err ?: hgd_backend->function_get(device->handle, binding->module, kernel, &code, info);
    if (err)
        return err;

    struct hgd_module_function *function = NULL;
    if (HGD_RESERVE(client->functions, client->function_capacity, (size_t)message->function + 1))
        function = malloc(sizeof *function);
    if (!function)
        return hipErrorOutOfMemory;
    *function =
        (struct hgd_module_function){ .code = code,
                                      .n_arg_bytes = kernel->n_arg_bytes,
                                      .epoch = ++client->epoch,
                                      .device = device,
                                      .handle = message->function,
                                      .record = hgd_record_ref(hgd_worker_client_record(client)),
                                      .next_device = client->functions[message->function] };
    client->functions[message->function] = function;
    SLIST_INSERT_HEAD(&binding->functions, function, link);
    return hipSuccess;
}

hipError_t hgd_module_get_function(struct hgd_worker_client *client,
                                   const Hgd__GetFunction *message)
{
    struct hgd_module_binding *binding = binding_get(client, message->module);
    if (!binding || message->function >= HGD_MAX_FUNCTIONS ||
        hgd_module_function_find(client, message->function, binding->code->device))
        return hipErrorInvalidHandle;

    struct hgd_function_info info = { 0 };
    Hgd__Reply reply = HGD__REPLY__INIT;
    struct hgd_reason why = { "" };
    reply.error = add_function(binding, message, &info, &reply.n_bytes, &why);
    reply.reason = why.text;
    reply.max_threads = info.max_threads;
    reply.n_registers = info.n_registers;
    reply.n_static_shared_bytes = info.n_static_shared_bytes;
    reply.max_dynamic_shared_bytes = info.max_dynamic_shared_bytes;
    reply.n_local_bytes = info.n_local_bytes;
    reply.n_constant_bytes = info.n_constant_bytes;
    hgd_worker_client_reply(client, &reply);
    return hipSuccess;
}

static hipError_t find_variable(struct hgd_module_binding *binding, const char *name,
                                struct hgd_range *out)
{
    /* Nothing in a shared module is one client's to write. */
    if (binding->module == binding->code->module)
        return hipErrorNotFound;
    hipError_t err = hgd_backend->variable_get(binding->code->device->handle, binding->module, name,
                                               &out->address, &out->n_bytes);
    if (err || out->n_bytes == 0 || hgd_mapping_find(binding->client, out->address))
        return err;
    struct hgd_mapping *mapping = hgd_mapping_new(binding->client, *out);
    if (!mapping)
        return hipErrorOutOfMemory;
    SLIST_INSERT_HEAD(&binding->variables, mapping, link);
    return hipSuccess;
}

hipError_t hgd_module_get_variable(struct hgd_worker_client *client,
                                   const Hgd__GetVariable *message)
{
    struct hgd_module_binding *binding = binding_get(client, message->module);
    if (!binding)
        return hipErrorInvalidHandle;
    struct hgd_range range = { 0 };
    Hgd__Reply reply = HGD__REPLY__INIT;
    reply.error = find_variable(binding, message->name, &range);
    reply.address = range.address;
    reply.n_bytes = range.n_bytes;
    hgd_worker_client_reply(client, &reply);
    return hipSuccess;
}

hipError_t hgd_module_get_occupancy(struct hgd_worker_client *client,
                                    const Hgd__GetOccupancy *message)
{
    const struct hgd_module_function *function = hgd_module_function_find(
        client, message->function, hgd_worker_client_device(client, message->device));
    if (!function || message->n_threads == 0)
        return hipErrorInvalidValue;
    Hgd__Reply reply = HGD__REPLY__INIT;
    reply.error =
        hgd_backend->occupancy(function->device->handle, function->code, message->n_threads,
                               message->n_shared_bytes, &reply.n_blocks);
    hgd_worker_client_reply(client, &reply);
    return hipSuccess;
}
