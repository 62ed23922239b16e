#include "daemon/supervisor/state/keeper.h"

#include "common/log.h"
#include "common/util.h"
#include "daemon/supervisor/state/giver.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Makes it look at its page and its parent again. */
#define WAKE_SIGNAL SIGURG

struct hgd_keeper_page *hgd_keeper_page;
static pid_t keeper;
static int wakes = -1;

/* Returns whether one came that wanted the sessions. */
static bool await_successor(pid_t supervisor, int timeout_ms)
{
    struct hgd_keeper_page *page = hgd_keeper_page;
    struct pollfd sources[] = { { wakes, POLLIN, 0 },
                                { page->has_state ? page->entrances : -1, POLLIN, 0 } };
    struct epoll_event event;
    if (poll(sources, HGD_COUNT(sources), timeout_ms) <= 0 ||
        read(wakes, &(struct signalfd_siginfo){ 0 }, sizeof(struct signalfd_siginfo)) > 0 ||
        epoll_wait(page->entrances, &event, 1, 0) != 1)
        return false;
    page->successor = accept4(event.data.fd, NULL, NULL, SOCK_CLOEXEC);
    if (page->successor < 0 && errno != EAGAIN)
        sleep(1); /* Descriptors have run out. */
    return page->successor >= 0 && hgd_giver_serve(supervisor);
}

static _Noreturn void keep(pid_t supervisor)
{
    struct hgd_keeper_page *page = hgd_keeper_page;
    prctl(PR_SET_NAME, "hipgraph-keeper");
    prctl(PR_SET_PDEATHSIG, WAKE_SIGNAL);
    bool was_wanted = false;
    while (getppid() == supervisor && page->phase != HGD_KEEPER_GIVEN)
        was_wanted = await_successor(supervisor, -1);
    if (page->phase == HGD_KEEPER_GIVEN ||
        (page->predecessor >= 0 && hgd_handover_commit(page->predecessor)))
        _exit(EXIT_SUCCESS);

    hgd_fds_close(&(struct hgd_fds){ { page->ready_fd }, 1 });
    uint64_t linger_ms = was_wanted || page->predecessor >= 0 ? HGD_HANDOVER_GRACE_MS : 0;
    linger_ms = HGD_MAX(linger_ms, page->linger_ms);
    page->has_state = page->has_state || page->predecessor >= 0;
    for (uint64_t now_ns, end_ns = hgd_now_ns() + linger_ms * HGD_NS_PER_MS;
         page->phase != HGD_KEEPER_GIVEN && (now_ns = hgd_now_ns()) < end_ns;)
        await_successor(supervisor, (int)((end_ns - now_ns) / HGD_NS_PER_MS) + 1);
    if (page->phase != HGD_KEEPER_GIVEN && linger_ms > 0)
        hgd_log("no daemon has taken over in time, so the sessions end");
    _exit(EXIT_SUCCESS);
}

static int make_page(void)
{
    struct hgd_keeper_page *page =
        mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return -errno;
    hgd_keeper_page = page;
    page->predecessor = page->successor = page->ready_fd = -1;
    page->entrances = epoll_create1(EPOLL_CLOEXEC);
    page->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WAKE_SIGNAL);
    wakes = signalfd(-1, &one, SFD_CLOEXEC | SFD_NONBLOCK);
    return page->entrances < 0 || page->bell < 0 || wakes < 0 ? -errno : 0;
}

int hgd_keeper_start(void)
{
    int err = hgd_keeper_page ? 0 : make_page();
    if (err || !hgd_keeper_page)
        return err ?: -ENOMEM;
    /* Only SIGKILL ends it: a signal for the whole service or job is the supervisor's to act on. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t supervisor = getpid();
    keeper = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, NULL, NULL, NULL, 0);
    if (keeper == 0)
        keep(supervisor);
    err = keeper < 0 ? -errno : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return err;
}

bool hgd_keeper_is_alive(void)
{
    if (keeper > 0 && waitpid(keeper, NULL, WNOHANG) == keeper)
        keeper = 0;
    return keeper > 0;
}

void hgd_keeper_stop(void)
{
    if (keeper > 0 && kill(keeper, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(keeper, NULL, 0));
    keeper = 0;
    if (hgd_keeper_page) {
        hgd_keeper_page->has_state = false;
        hgd_keeper_page->linger_ms = 0;
    }
}

void hgd_keeper_arm(uint32_t linger_ms)
{
    hgd_keeper_page->linger_ms = linger_ms;
    hgd_keeper_page->has_state = true;
    if (keeper > 0)
        kill(keeper, WAKE_SIGNAL);
}

bool hgd_keeper_add_entrance(int socket)
{
    struct epoll_event event = { .events = EPOLLIN, .data.fd = socket };
    return fcntl(socket, F_SETFL, O_NONBLOCK) == 0 &&
           epoll_ctl(hgd_keeper_page->entrances, EPOLL_CTL_ADD, socket, &event) == 0;
}

void hgd_keeper_remove_entrance(int socket)
{
    epoll_ctl(hgd_keeper_page->entrances, EPOLL_CTL_DEL, socket, NULL);
}
