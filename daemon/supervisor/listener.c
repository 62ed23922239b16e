#include "daemon/supervisor/listener.h"

#include "base/log.h"
#include "daemon/supervisor/config.h"
#include "daemon/supervisor/control.h"
#include "daemon/supervisor/peer.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* How long to leave clients waiting when there are no descriptors for them. */
#define RETRY_MS 200
/* Any user may connect who can reach the folder. */
#define SOCKET_MODE 0666

static struct listener {
    uv_poll_t poll;
    int socket;
} listeners[HGD_MAX_LISTENERS];
static size_t n_listeners;
static uv_timer_t retry;

/* Returns NULL if the path is now free. */
static const char *clear(const struct sockaddr_un *address)
{
    struct stat file;
    if (lstat(address->sun_path, &file) < 0)
        return NULL;
    if (!S_ISSOCK(file.st_mode))
        return "something that is not a socket has that name";
    int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return strerror(errno);
    bool is_dead = connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 &&
                   errno == ECONNREFUSED;
    close(probe);
    if (!is_dead)
        return "another daemon is listening there";
    return unlink(address->sun_path) < 0 ? strerror(errno) : NULL;
}

static const char *bind_one(struct listener *listener, const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    struct sockaddr_un folder = address;
    if (mkdir(dirname(folder.sun_path), 0755) < 0 && errno != EEXIST)
        return strerror(errno);
    /* This comes first, so that whoever sees the clients' socket can ask for the status. */
    const char *mistake = clear(&address) ?: hgd_control_listen(path, SOCKET_MODE);
    if (mistake)
        return mistake;

    int fd = listener->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return strerror(errno);
    mode_t mask = umask(0777 & ~SOCKET_MODE);
    int err = bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ? -errno : 0;
    umask(mask);
    if (!err) {
        err = listen(fd, SOMAXCONN) < 0 ? -errno
                                        : uv_poll_init(uv_default_loop(), &listener->poll, fd);
        if (err)
            unlink(path);
    }
    if (err)
        close(fd);
    return err ? strerror(-err) : NULL;
}

bool hgd_listeners_bind(void)
{
    uv_timer_init(uv_default_loop(), &retry);
    for (; n_listeners < hgd_config.n_listen; n_listeners++) {
        const char *path = hgd_config.listen[n_listeners];
        const char *mistake = bind_one(&listeners[n_listeners], path);
        if (mistake) {
            hgd_log("cannot listen on %s: %s (--listen chooses another path)", path, mistake);
            return false;
        }
    }
    return true;
}

static void on_retry(uv_timer_t *timer)
{
    (void)timer;
    hgd_listeners_start();
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    static bool is_failing;
    (void)status, (void)events;
    int fd = accept4(((struct listener *)poll)->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        is_failing = false;
        hgd_peer_accept(fd);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        if (!is_failing)
            hgd_log("new clients have to wait: %s", strerror(errno));
        is_failing = true;
        uv_poll_stop(poll);
        uv_timer_start(&retry, on_retry, RETRY_MS, 0);
    }
}

void hgd_listeners_start(void)
{
    for (size_t i = 0; i < n_listeners; i++)
        uv_poll_start(&listeners[i].poll, UV_READABLE, on_connection);
}

void hgd_listeners_stop(void)
{
    uv_timer_stop(&retry);
    for (size_t i = 0; i < n_listeners; i++) {
        unlink(hgd_config.listen[i]);
        uv_close((uv_handle_t *)&listeners[i].poll, NULL);
        close(listeners[i].socket);
    }
}
