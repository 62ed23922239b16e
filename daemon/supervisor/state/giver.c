#include "daemon/supervisor/state/giver.h"

#include "common/util.h"
#include "daemon/supervisor/state/keeper_page.h"
#include "daemon/supervisor/state/state_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Between its first two steps, a successor starts a driver. */
#define START_S 180
#define STEP_S 10
#define FREEZE_NS (5 * HGD_NS_PER_S)
#define EXIT_NS HGD_NS_PER_S
#define LOOK_US 100
#define MAX_ENTRIES 1024
#define BATCH_BYTES (HGD_MAX_PACKET_BYTES / 2)

static void limit_waits(int socket, time_t seconds)
{
    struct timeval limit = { .tv_sec = seconds };
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

/* NULL if none comes. */
static Hgd__Handover *receive(int socket, time_t seconds)
{
    ProtobufCMessage *message = NULL;
    struct hgd_fds fds = { 0 };
    limit_waits(socket, seconds);
    (void)hgd_packet_receive(socket, &hgd__handover__descriptor, &message, &fds);
    hgd_fds_close(&fds);
    return (Hgd__Handover *)message;
}

static void refuse(int socket, const char *reason)
{
    Hgd__Handover message = HGD__HANDOVER__INIT;
    message.refusal = (char *)reason;
    message.keeper = getpid();
    limit_waits(socket, 1);
    (void)hgd_packet_send(socket, &message.base, NULL);
}

/* It gets every client's memory, and has to be able to signal the workers. */
static const char *check_peer(int socket, pid_t supervisor)
{
    struct ucred peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) < 0 ||
        peer.uid != geteuid())
        return "it is another user's";
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/pid", peer.pid);
    struct stat own, other;
    if (stat("/proc/self/ns/pid", &own) < 0 || stat(path, &other) < 0 || own.st_ino != other.st_ino)
        return "it is in another container, whose workers would end with it; drain it instead";
    return supervisor == 1 ? "its container would end with it; drain it instead" : NULL;
}

/* Returns whether the handover goes on. */
static bool greet(int socket, pid_t supervisor)
{
    Hgd__Handover *hello = receive(socket, STEP_S);
    if (!hello)
        return false;
    Hgd__Handover answer = HGD__HANDOVER__INIT;
    answer.is_running = !hello->replaces && getppid() == supervisor;
    answer.keeper = getpid();
    char versions[96];
    snprintf(versions, sizeof versions,
             "its state has version %d, and this daemon reads version %u", HGD_STATE_VERSION,
             hello->version);
    const char *why =
        hello->version == HGD_STATE_VERSION ? check_peer(socket, supervisor) : versions;
    hgd__handover__free_unpacked(hello, NULL);
    if (answer.is_running)
        (void)hgd_packet_send(socket, &answer.base, NULL);
    else if (why)
        refuse(socket, why);
    return !answer.is_running && !why &&
           hgd_packet_send(socket, &answer.base, &hgd_keeper_page->ledger) == 0;
}

static bool freeze(pid_t supervisor)
{
    struct hgd_keeper_page *page = hgd_keeper_page;
    page->phase = HGD_KEEPER_ASKING;
    eventfd_write(page->bell, 1);
    for (uint64_t end_ns = hgd_now_ns() + FREEZE_NS; getppid() == supervisor; usleep(LOOK_US)) {
        unsigned phase = page->phase;
        if (phase == HGD_KEEPER_FROZEN)
            break;
        if (hgd_now_ns() > end_ns &&
            atomic_compare_exchange_strong(&page->phase, &phase, HGD_KEEPER_SERVING))
            return false;
    }
    return true;
}

static bool send_entries(int socket, const struct hgd_state_entries *entries)
{
    static Hgd__StateEntry batch[MAX_ENTRIES], *list[MAX_ENTRIES];
    Hgd__Handover packet = HGD__HANDOVER__INIT;
    packet.entries = list;
    for (size_t i = 0; i < entries->n; i++)
        packet.has_sessions |= entries->at[i]->key.kind == HGD__STATE_KIND__STATE_CLIENT ||
                               entries->at[i]->key.kind == HGD__STATE_KIND__STATE_EXPORT;
    limit_waits(socket, STEP_S);
    for (size_t i = 0; !packet.is_last;) {
        struct hgd_fds fds = { 0 };
        size_t n_bytes = 0;
        for (packet.n_entries = 0;
             i < entries->n && packet.n_entries < MAX_ENTRIES &&
             fds.n + entries->at[i]->n_fds <= HGD_MAX_PACKET_FDS &&
             (n_bytes == 0 || n_bytes + entries->at[i]->n_message_bytes < BATCH_BYTES);
             i++, packet.n_entries++) {
            struct hgd_state_entry *entry = entries->at[i];
            Hgd__StateEntry *message = list[packet.n_entries] = &batch[packet.n_entries];
            hgd__state_entry__init(message);
            message->kind = (uint32_t)entry->key.kind;
            message->first = entry->key.first;
            message->second = entry->key.second;
            message->message = (ProtobufCBinaryData){ entry->n_message_bytes, entry->message };
            for (; message->n_fds < entry->n_fds; message->n_fds++)
                fds.fd[fds.n++] = entry->fds[message->n_fds];
            n_bytes += hgd_state_entry_size(entry->n_message_bytes);
        }
        packet.is_last = i == entries->n;
        if (hgd_packet_send(socket, &packet.base, &fds) < 0)
            return false;
    }
    return true;
}

static void give(int socket)
{
    uint64_t state = hgd_keeper_page->state;
    struct hgd_state_entries entries = { 0 };
    const char *mistake =
        state ? hgd_state_file_read((int)(state >> HGD_STATE_LENGTH_BITS),
                                    state % (UINT64_C(1) << HGD_STATE_LENGTH_BITS), &entries)
              : "it could not keep its state";
    if (mistake)
        refuse(socket, mistake);
    else if (send_entries(socket, &entries))
        (void)recv(socket, &(char){ 0 }, 1, MSG_PEEK);
    hgd_state_entries_fini(&entries);
}

/* After the shutdown, a commit is either there or can never come. */
void hgd_giver_settle(void)
{
    struct hgd_keeper_page *page = hgd_keeper_page;
    shutdown(page->successor, SHUT_RD);
    bool is_given = recv(page->successor, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
    if (!is_given)
        refuse(page->successor, "it has stopped waiting for this daemon");
    page->phase = is_given ? HGD_KEEPER_GIVEN : HGD_KEEPER_SERVING;
}

bool hgd_giver_serve(pid_t supervisor)
{
    struct hgd_keeper_page *page = hgd_keeper_page;
    int socket = page->successor;
    bool is_wanted = greet(socket, supervisor);
    Hgd__Handover *request = is_wanted ? receive(socket, START_S) : NULL;
    if (request && request->take && freeze(supervisor)) {
        give(socket);
        hgd_giver_settle();
    } else if (request) {
        refuse(socket, "its supervisor does not answer");
    }
    if (request)
        hgd__handover__free_unpacked(request, NULL);
    /* By then its gateway's ports are free. */
    for (uint64_t end_ns = hgd_now_ns() + EXIT_NS;
         page->phase == HGD_KEEPER_GIVEN && getppid() == supervisor && hgd_now_ns() < end_ns;)
        usleep(LOOK_US);
    page->successor = -1;
    close(socket);
    return is_wanted;
}

/* The answer stays in the socket. If there is none, both of the last daemon's processes are gone.
 */
const char *hgd_handover_commit(int predecessor)
{
    Hgd__Handover message = HGD__HANDOVER__INIT;
    message.commits = true;
    limit_waits(predecessor, 0);
    (void)hgd_packet_send(predecessor, &message.base, NULL);
    ssize_t n = -1;
    /* The first try reports that the peer left something unread. */
    for (int try = 0; try < 2 && n < 0; try++)
        n = TEMP_FAILURE_RETRY(recv(predecessor, &(char){ 0 }, 1, MSG_PEEK));
    return n > 0 ? "it has stopped waiting for this daemon" : NULL;
}
