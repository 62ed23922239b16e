#include "daemon/supervisor/server/control_server.h"

#include "daemon/supervisor/base/json.h"
#include "daemon/supervisor/client/client.h"
#include "daemon/supervisor/monitor/status.h"
#include "daemon/supervisor/monitor/trace.h"
#include "daemon/supervisor/server/exchange.h"
#include "daemon/supervisor/server/gateway_process.h"
#include "daemon/supervisor/server/metrics_server.h"
#include "daemon/supervisor/swap/suspend.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "proto/control.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static hgd_reload_fn *reload;

/* Takes `reply`. */
static void answer(struct hgd_exchange *exchange, json_t *reply)
{
    hgd_exchange_reply(exchange, json_dumps(reply, JSON_COMPACT));
    json_decref(reply);
}

static void refuse(struct hgd_exchange *exchange, json_t *why)
{
    answer(exchange, json_pack("{so}", "error", why));
}

static void answer_status(struct hgd_exchange *exchange)
{
    answer(exchange, hgd_status_describe(&exchange->caller, hgd_gateway_process_describe(),
                                         hgd_metrics_server_describe()));
}

static void answer_trace(struct hgd_exchange *exchange)
{
    answer(exchange, hgd_trace_take());
}

static void serve_status(struct hgd_exchange *exchange, const json_t *request)
{
    (void)request;
    hgd_exchange_after_refresh(exchange, answer_status);
}

static void serve_trace(struct hgd_exchange *exchange, const json_t *request)
{
    (void)request;
    hgd_trace_renew();
    hgd_exchange_after_refresh(exchange, answer_trace);
}

static void serve_events(struct hgd_exchange *exchange, const json_t *request)
{
    answer(exchange, hgd_event_log_describe(&exchange->caller,
                                            json_integer_value(json_object_get(request, "first"))));
}

static void serve_reload(struct hgd_exchange *exchange, const json_t *request)
{
    (void)request;
    char cause[HGD_CAUSE_BYTES];
    answer(exchange,
           reload(cause) ? json_object() : json_pack("{so}", "cause", hgd_json_text(cause)));
}

static bool is_meant(const struct hgd_client *client, const json_t *request)
{
    const char *tenant = json_string_value(json_object_get(request, "tenant"));
    json_int_t pid = json_integer_value(json_object_get(request, "pid"));
    json_int_t id = json_integer_value(json_object_get(request, "client"));
    return (tenant && strcmp(client->info.tenant->name, tenant) == 0) ||
           (pid > 0 && client->info.pid == pid) || client->info.id == (uint64_t)id;
}

static void serve_evict(struct hgd_exchange *exchange, const json_t *request)
{
    int n_evicted = 0;
    for (struct hgd_client *client = TAILQ_FIRST(&hgd_clients), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        if (client->info.tenant && is_meant(client, request)) {
            hgd_client_evict(client);
            n_evicted++;
        }
    }
    answer(exchange, json_pack("{si}", "evicted", n_evicted));
}

static void serve_swap(struct hgd_exchange *exchange, const json_t *request)
{
    struct hgd_client *client;
    TAILQ_FOREACH(client, &hgd_clients, link)
        if (client->is_admitted && client->socket >= 0 && is_meant(client, request) &&
            hgd_caller_may_see(&exchange->caller, client->info.tenant))
            break;
    const json_t *device = json_object_get(request, "device");
    uint32_t ordinal =
        device ? (uint32_t)HGD_MIN((uint64_t)json_integer_value(device), HGD_MAX_DEVICES)
               : HGD_SAME_DEVICE;
    bool is_done = false;
    const char *why = "there is no such client";
    if (client &&
        strcmp(json_string_value(json_object_get(request, "command")), HGD_CONTROL_SUSPEND) == 0)
        why = hgd_suspend(client, &is_done);
    else if (client)
        why = hgd_resume(client, ordinal, &is_done);
    if (why)
        refuse(exchange, json_string(why));
    else
        answer(exchange, json_pack("{sb}", "done", is_done));
}

static void dispatch(struct hgd_exchange *exchange, const json_t *request)
{
    static const struct {
        const char *name;
        void (*serve)(struct hgd_exchange *exchange, const json_t *request);
        bool is_for_operators;
    } commands[] = {
        { HGD_CONTROL_STATUS, serve_status, false }, { HGD_CONTROL_EVENTS, serve_events, false },
        { HGD_CONTROL_EVICT, serve_evict, true },    { HGD_CONTROL_TRACE, serve_trace, true },
        { HGD_CONTROL_RELOAD, serve_reload, true },  { HGD_CONTROL_SUSPEND, serve_swap, false },
        { HGD_CONTROL_RESUME, serve_swap, false },
    };
    const char *name = json_string_value(json_object_get(request, "command")) ?: "";
    size_t i = 0;
    while (i < HGD_COUNT(commands) && strcmp(name, commands[i].name) != 0)
        i++;
    if (exchange->caller.is_refused)
        refuse(exchange, json_string("this user is no tenant, and " HGD_UNLISTED_ARE_REFUSED));
    else if (i == HGD_COUNT(commands))
        refuse(exchange, json_string("hipgraphd " HGD_VERSION " knows no such request"));
    else if (commands[i].is_for_operators && !exchange->caller.is_operator)
        refuse(exchange,
               json_sprintf("only root and the daemon's user may %s, and not through a tenant's "
                            "socket",
                            name));
    else
        commands[i].serve(exchange, request);
}

static void serve(struct hgd_exchange *exchange)
{
    json_t *request = json_loads(exchange->request, 0, NULL);
    dispatch(exchange, request);
    json_decref(request);
}

static bool is_whole(const char *request)
{
    return strchr(request, '\n');
}

static struct hgd_exchange_server server = { is_whole, serve,
                                             .set = HGD_CONNECTION_SET_INIT(server.set) };

void hgd_control_server_init(hgd_reload_fn *hook)
{
    reload = hook;
}

void hgd_control_server_accept(int socket, const char *path)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) < 0) {
        close(socket);
        return;
    }
    struct hgd_caller caller = {
        .is_operator =
            !hgd_tenant_section_of_socket(path) && (peer.uid == 0 || peer.uid == geteuid()),
        .tenant = hgd_tenant_of(path, peer.uid, false),
    };
    caller.is_refused = !caller.is_operator && hgd_tenant_refusal(path, peer.uid);
    hgd_exchange_start(&server, socket, hgd_tenant_peer(path, peer.uid), caller);
}

void hgd_control_server_stop(void)
{
    hgd_connection_set_clear(&server.set);
}
