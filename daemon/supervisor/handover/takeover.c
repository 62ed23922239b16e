#include "daemon/supervisor/handover/takeover.h"

#include "common/log.h"
#include "daemon/supervisor/handover/restore.h"
#include "daemon/supervisor/state/giver.h"
#include "daemon/supervisor/state/keeper.h"
#include "daemon/supervisor/state/state.h"
#include "daemon/supervisor/tenant/event_log.h"
#include "daemon/supervisor/tenant/ledger.h"
#include "proto/control.h"
#include "proto/net/url.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

/* The keeper may be serving another successor. */
#define ANSWER_S 30
/* For the other sockets of a daemon that is just going. */
#define DYING_US 20000

static int predecessor = -1;
static const char *address;
static pid_t keeper;

static void explain(const char *cause)
{
    hgd_log("cannot take over from the daemon at %s: %s", address, cause);
    if (keeper)
        hgd_log(
            "its sessions are as they were; to end them, stop it or kill its keeper, process %d",
            keeper);
}

static int connect_to(const char *path)
{
    struct sockaddr_un to = { .sun_family = AF_UNIX };
    snprintf(to.sun_path, sizeof to.sun_path, "%s" HGD_REPLACE_SUFFIX, path);
    struct timeval limit = { .tv_sec = ANSWER_S };
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0 &&
        connect(fd, (struct sockaddr *)&to, sizeof to) == 0)
        return fd;
    int err = -errno;
    hgd_fds_close(&(struct hgd_fds){ { fd }, 1 });
    return err;
}

static int receive(Hgd__Handover **message, struct hgd_fds *fds)
{
    int err = hgd_packet_receive(predecessor, &hgd__handover__descriptor,
                                 (ProtobufCMessage **)message, fds);
    return err == -EAGAIN ? -ETIMEDOUT : err;
}

/* Anyone can listen at a free path. */
static bool is_own_users(int socket)
{
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
           peer.uid == geteuid();
}

static enum hgd_greeting greet(bool replaces)
{
    Hgd__Handover hello = HGD__HANDOVER__INIT, *answer = NULL;
    hello.version = HGD_STATE_VERSION;
    hello.replaces = replaces;
    struct hgd_fds fds = { 0 };
    int err = predecessor < 0              ? predecessor
              : !is_own_users(predecessor) ? -EACCES
                                           : hgd_packet_send(predecessor, &hello.base, NULL) ?: receive(&answer, &fds);
    const char *cause = NULL;
    if (err == -ECONNRESET || err == -EPIPE)
        usleep(DYING_US);
    else if (err == -EACCES && replaces)
        cause = "it is another user's";
    else if (err && predecessor >= 0 && err != -EACCES)
        cause = strerror(-err);
    else if (answer && *answer->refusal)
        cause = answer->refusal;
    else if (fds.n == 3 && (err = hgd_ledger_adopt(&fds)))
        cause = strerror(-err);
    keeper = answer ? answer->keeper : 0;
    if (cause)
        explain(cause);
    if (answer)
        hgd__handover__free_unpacked(answer, NULL);
    return cause ? HGD_GREETING_FAILED : fds.n == 3 ? HGD_GREETING_ACCEPTED : HGD_GREETING_NO_ONE;
}

enum hgd_greeting hgd_takeover_greet(bool replaces)
{
    for (size_t i = 0; i < hgd_config.listen.n; i++) {
        address = hgd_config.listen.at[i];
        if (hgd_address_is_url(address))
            continue;
        predecessor = connect_to(address);
        enum hgd_greeting greeting = greet(replaces);
        if (greeting == HGD_GREETING_ACCEPTED)
            return greeting;
        hgd_fds_close(&(struct hgd_fds){ { predecessor }, 1 });
        if (greeting == HGD_GREETING_FAILED)
            return greeting;
    }
    return HGD_GREETING_NO_ONE;
}

/* What has been restored is still the other daemon's, so nothing is undone. */
static void require(const char *mistake)
{
    if (mistake) {
        explain(mistake);
        hgd_keeper_stop();
        _exit(EXIT_FAILURE);
    }
}

static const char *describe(int err)
{
    return err == -EMFILE ? "this daemon's limit of descriptors is too low"
           : err          ? strerror(-err)
                          : NULL;
}

/* Returns whether it was the last. */
static bool take_packet(void)
{
    Hgd__Handover *packet;
    struct hgd_fds fds;
    require(describe(receive(&packet, &fds)));
    require(*packet->refusal ? packet->refusal : NULL);
    size_t n_used = 0;
    for (size_t i = 0; i < packet->n_entries; i++) {
        struct hgd_fds own = { 0 };
        while (own.n < packet->entries[i]->n_fds && n_used < fds.n)
            own.fd[own.n++] = fds.fd[n_used++];
        require(hgd_restore_entry(packet->entries[i], &own, packet->has_sessions));
        hgd_fds_close(&own);
    }
    bool is_last = packet->is_last;
    hgd__handover__free_unpacked(packet, NULL);
    return is_last;
}

void hgd_takeover_finish(void)
{
    Hgd__Handover request = HGD__HANDOVER__INIT;
    request.take = true;
    require(describe(hgd_packet_send(predecessor, &request.base, NULL)));
    while (!take_packet())
        continue;
    hgd_state_commit();
    require(hgd_keeper_page->state && hgd_keeper_is_alive() ? NULL
                                                            : "this daemon cannot keep its state");

    hgd_keeper_page->predecessor = predecessor;
    require(hgd_handover_commit(predecessor));
    hgd_keeper_arm(HGD_HANDOVER_GRACE_MS);
    hgd_keeper_page->predecessor = -1;
    close(predecessor);
    uv_update_time(uv_default_loop());
    hgd_restore_finish();
    hgd_event_log_add(HGD_EVENT_RESTART, NULL, "hipgraphd " HGD_VERSION " has taken over");
}
