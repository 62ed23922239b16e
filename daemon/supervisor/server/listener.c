#include "daemon/supervisor/server/listener.h"

#include "daemon/supervisor/server/acceptor.h"
#include "daemon/supervisor/server/admission.h"
#include "daemon/supervisor/server/control_server.h"
#include "daemon/supervisor/server/socket_path.h"
#include "daemon/supervisor/state/keeper.h"
#include "daemon/supervisor/state/state.h"
#include "proto/control.h"
#include "proto/net/url.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

struct endpoint {
    char path[HGD_MAX_ADDRESS_LENGTH + sizeof HGD_CONTROL_SUFFIX];
    int socket;
    bool is_systemds;
    struct hgd_acceptor *acceptor;
};

struct listener {
    struct endpoint clients, control, replace; /* A tenant's has no use for the last. */
    bool is_new, is_wanted;                    /* During an update. */
    LIST_ENTRY(listener) link;
};

static LIST_HEAD(, listener) listeners;
static bool accepts_clients, accepts_control;

static int systemds_socket(const char *path)
{
    static int n_passed = -1;
    if (n_passed < 0)
        n_passed = sd_listen_fds(true);
    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + n_passed; fd++)
        if (sd_is_socket_unix(fd, SOCK_SEQPACKET, true, path, 0) > 0)
            return fd;
    return -1;
}

static void endpoint_fini(struct endpoint *endpoint)
{
    hgd_acceptor_free(endpoint->acceptor);
    if (endpoint->socket >= 0 && !endpoint->is_systemds) {
        unlink(endpoint->path);
        hgd_state_close(endpoint->socket);
    }
}

static struct hgd_state_key key_of(const struct listener *listener)
{
    return HGD_STATE_KEY(LISTENER, (uint64_t)listener->clients.socket, 0);
}

static void listener_free(struct listener *listener)
{
    hgd_admission_cancel(listener->clients.path);
    hgd_state_remove(key_of(listener));
    hgd_keeper_remove_entrance(listener->replace.socket);
    endpoint_fini(&listener->clients);
    endpoint_fini(&listener->control);
    endpoint_fini(&listener->replace);
    free(listener);
}

static void on_client(int socket, void *path)
{
    hgd_admission_start(socket, path);
}

static void on_control(int socket, void *path)
{
    hgd_control_server_accept(socket, path);
}

/* NULL if memory ran out. */
static struct listener *listener_new(const char *path)
{
    struct listener *listener = malloc(sizeof *listener);
    if (!listener)
        return NULL;
    *listener =
        (struct listener){ .clients.socket = -1, .control.socket = -1, .replace.socket = -1 };
    snprintf(listener->clients.path, sizeof listener->clients.path, "%s", path);
    snprintf(listener->control.path, sizeof listener->control.path, "%s" HGD_CONTROL_SUFFIX, path);
    snprintf(listener->replace.path, sizeof listener->replace.path, "%s" HGD_REPLACE_SUFFIX, path);
    return listener;
}

/* For one that has its sockets. */
static bool enlist(struct listener *listener)
{
    struct endpoint *clients = &listener->clients, *control = &listener->control;
    int replace = listener->replace.socket;
    clients->acceptor = hgd_acceptor_new(clients->socket, on_client, clients->path);
    control->acceptor = hgd_acceptor_new(control->socket, on_control, clients->path);
    if (!clients->acceptor || !control->acceptor ||
        (replace >= 0 && !hgd_keeper_add_entrance(replace)))
        return false;
    Hgd__PathState state = HGD__PATH_STATE__INIT;
    state.path = clients->path;
    state.is_systemds = clients->is_systemds;
    hgd_state_put(
        key_of(listener), &state.base,
        &(struct hgd_fds){ { clients->socket, control->socket, replace }, replace >= 0 ? 3 : 2 });
    LIST_INSERT_HEAD(&listeners, listener, link);
    return true;
}

bool hgd_listener_restore(const Hgd__PathState *state, struct hgd_fds *fds)
{
    struct listener *listener = fds->n >= 2 ? listener_new(state->path) : NULL;
    if (!listener)
        return false;
    listener->clients.socket = fds->fd[0];
    listener->clients.is_systemds = state->is_systemds;
    listener->control.socket = fds->fd[1];
    listener->replace.socket = fds->n > 2 ? fds->fd[2] : -1;
    fds->n = 0;
    if (enlist(listener))
        return true;
    free(listener); /* Its files are still the last daemon's. */
    return false;
}

static const char *open_listener(struct listener *listener, bool is_tenants)
{
    struct endpoint *clients = &listener->clients;
    struct endpoint *control = &listener->control;
    clients->socket = systemds_socket(clients->path);
    clients->is_systemds = clients->socket >= 0;
    const char *mistake =
        clients->is_systemds ? NULL : hgd_socket_path_make_folders(clients->path, is_tenants);
    /* This comes first, so that whoever sees the clients' socket can ask for the status. */
    mistake = mistake ?: hgd_socket_path_listen(control->path, SOCK_STREAM, &control->socket);
    if (!mistake && !clients->is_systemds)
        mistake = hgd_socket_path_listen(clients->path, SOCK_SEQPACKET, &clients->socket);
    if (!mistake && !is_tenants &&
        !(mistake = hgd_socket_path_listen(listener->replace.path, SOCK_SEQPACKET,
                                           &listener->replace.socket)))
        chmod(listener->replace.path, S_IRUSR | S_IWUSR);
    return mistake ?: enlist(listener) ? NULL : strerror(ENOMEM);
}

static const char *want(const char *path, bool is_tenants)
{
    struct listener *listener;
    LIST_FOREACH(listener, &listeners, link) {
        if (strcmp(listener->clients.path, path) == 0) {
            bool is_repeated = listener->is_wanted;
            listener->is_wanted = true;
            return is_repeated ? "it is both the daemon's and a tenant's" : NULL;
        }
    }
    listener = listener_new(path);
    if (!listener)
        return strerror(ENOMEM);
    listener->is_new = listener->is_wanted = true;
    const char *mistake = open_listener(listener, is_tenants);
    if (mistake)
        listener_free(listener);
    return mistake;
}

static bool want_all(const struct hgd_texts *paths, bool is_tenants,
                     char cause[static HGD_CAUSE_BYTES])
{
    for (size_t i = 0; i < paths->n; i++) {
        const char *path = paths->at[i];
        const char *mistake = hgd_address_is_url(path) ? NULL : want(path, is_tenants);
        if (mistake) {
            snprintf(cause, HGD_CAUSE_BYTES, "cannot listen on %s: %s (listen chooses the path)",
                     path, mistake);
            return false;
        }
    }
    return true;
}

static void close_listener(struct listener *listener)
{
    LIST_REMOVE(listener, link);
    listener_free(listener);
}

bool hgd_listeners_update(const struct hgd_config *config, char cause[static HGD_CAUSE_BYTES])
{
    bool works = want_all(&config->listen, false, cause);
    for (size_t i = 0; i < config->n_tenants && works; i++)
        works = want_all(&config->tenants[i].listen, true, cause);

    for (struct listener *listener = LIST_FIRST(&listeners), *next; listener; listener = next) {
        next = LIST_NEXT(listener, link);
        bool is_kept = works ? listener->is_wanted : !listener->is_new;
        listener->is_new = listener->is_wanted = false;
        if (!is_kept)
            close_listener(listener);
    }
    hgd_listeners_accept(accepts_clients);
    return works;
}

void hgd_listeners_accept(bool accepts)
{
    accepts_clients = accepts;
    accepts_control |= accepts;
    struct listener *listener;
    LIST_FOREACH(listener, &listeners, link) {
        hgd_acceptor_enable(listener->clients.acceptor, accepts_clients);
        hgd_acceptor_enable(listener->control.acceptor, accepts_control);
    }
}

void hgd_listeners_stop(void)
{
    for (struct listener *listener = LIST_FIRST(&listeners), *next; listener; listener = next) {
        next = LIST_NEXT(listener, link);
        close_listener(listener);
    }
}
