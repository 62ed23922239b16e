#include "daemon/sandbox/sandbox.h"

#include "common/util.h"
#include "daemon/sandbox/dlopen_shim.h"
#include "daemon/sandbox/syscall_filter.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define NOBODY 65534
/* The C library takes this error as a reason to try an older call, such as clone for clone3. */
#define REFUSE SCMP_ACT_ERRNO(ENOSYS)

/* clang-format off */
#define CALL(name) { .call = SCMP_SYS(name) }
#define CALL_IF(name, argument, test, ...) { SCMP_SYS(name), { argument, SCMP_CMP_##test, __VA_ARGS__ } }
#define CALL_WITH(name, argument, value) CALL_IF(name, argument, EQ, value, 0)

static const struct hgd_syscall_rule for_all[] = {
    /* Descriptors that it has. Other commands of fcntl can signal a stranger. */
    CALL(close), CALL(epoll_ctl), CALL(epoll_pwait), CALL(epoll_wait), CALL(poll), CALL(read),
    CALL(readv), CALL(recvmsg), CALL(sendmsg), CALL(write), CALL(writev),
    CALL_IF(fcntl, 1, LE, F_SETFL, 0), CALL_WITH(fcntl, 1, F_DUPFD_CLOEXEC),
    /* Memory. */
    CALL(brk), CALL(madvise), CALL(mmap), CALL(mprotect), CALL(mremap), CALL(munmap),
    /* Threads. */
    CALL_IF(clone, 0, MASKED_EQ, CLONE_THREAD, CLONE_THREAD), CALL(exit), CALL(exit_group),
    CALL(futex), CALL(getpid), CALL(gettid), CALL(restart_syscall), CALL(rseq), CALL(rt_sigaction),
    CALL(rt_sigprocmask), CALL(rt_sigreturn), CALL(sched_getaffinity), CALL(sched_yield),
    CALL(set_robust_list), CALL(sigaltstack),
    /* Time and chance. */
    CALL(clock_gettime), CALL(clock_nanosleep), CALL(getrandom), CALL(gettimeofday),
    CALL(nanosleep), CALL(time),
};

static const struct hgd_syscall_rule for_gateway[] = {
    CALL(accept), CALL(accept4), CALL(getpeername), CALL(getsockname), CALL(getsockopt),
    CALL(setsockopt), CALL(shutdown),
    /* A pair of datagram sockets could send to any other. */
    CALL_WITH(socketpair, 1, SOCK_SEQPACKET | SOCK_CLOEXEC),
};

static const struct hgd_syscall_rule for_native_worker[] = {
    CALL(fstat), CALL(fstatfs), CALL(ftruncate), CALL(lseek), CALL(memfd_create), CALL(pause),
    CALL(pread64), CALL(pwrite64), CALL(timerfd_settime), CALL_WITH(fcntl, 1, F_ADD_SEALS),
    CALL_WITH(fcntl, 1, F_GET_SEALS), CALL_WITH(ioctl, 1, FIONBIO),
};

static const struct hgd_syscall_rule for_dlopen[] = { CALL(openat), CALL(newfstatat) };

static const struct hgd_syscall_rule not_for_gpu_worker[] = {
    CALL(execve), CALL(execveat), CALL(fork), CALL(vfork), CALL(clone3),
    CALL_IF(clone, 0, MASKED_EQ, CLONE_THREAD, 0),
    CALL(ptrace), CALL(process_vm_readv), CALL(process_vm_writev), CALL(pidfd_getfd),
    CALL(pidfd_send_signal), CALL(tkill), CALL(rt_sigqueueinfo), CALL(io_uring_setup),
    CALL_WITH(socket, 0, AF_INET), CALL_WITH(socket, 0, AF_INET6), CALL_WITH(socket, 0, AF_PACKET),
    CALL(mount), CALL(umount2), CALL(setns), CALL(unshare), CALL(bpf), CALL(init_module),
    CALL(finit_module), CALL(kexec_load), CALL(reboot),
};
/* clang-format on */

/* In a user namespace there may be no other user to become. */
static int drop_root(void)
{
    int on_parents_death = 0;
    prctl(PR_GET_PDEATHSIG, &on_parents_death);
    if (geteuid() == 0 && setgroups(0, NULL) == 0 && (setgid(NOBODY) < 0 || setuid(NOBODY) < 0) &&
        errno != EINVAL)
        return -errno;
    return prctl(PR_SET_PDEATHSIG, on_parents_death) < 0 ? -errno : 0;
}

static int allow_only(struct hgd_syscall_rules own, struct hgd_syscall_rules trapped)
{
    const struct hgd_syscall_rule to_itself[] = { CALL_WITH(tgkill, 0, (scmp_datum_t)getpid()) };
    const struct hgd_syscall_rules sets[] = { HGD_SYSCALL_RULES(SCMP_ACT_ALLOW, for_all),
                                              HGD_SYSCALL_RULES(SCMP_ACT_ALLOW, to_itself), own,
                                              trapped };
    return hgd_syscall_filter_load(REFUSE, sets, HGD_COUNT(sets));
}

int hgd_sandbox_gateway(void)
{
    /* Other processes of this user must not read the key. */
    return drop_root()
               ?: prctl(PR_SET_DUMPABLE, 0) < 0
                  ? -errno
                  : allow_only(HGD_SYSCALL_RULES(SCMP_ACT_ALLOW, for_gateway),
                               (struct hgd_syscall_rules){ 0 });
}

static int lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return -errno;
    limit.rlim_cur = limit.rlim_max = HGD_MIN(limit.rlim_cur, most);
    return setrlimit(resource, &limit) < 0 ? -errno : 0;
}

static int limit_resources(void)
{
    /* If the machine runs out of memory, this process goes first. */
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
    rlim_t n_machine_bytes = (rlim_t)sysconf(_SC_PHYS_PAGES) * (rlim_t)sysconf(_SC_PAGESIZE);
    return lower_limit(RLIMIT_CORE, 0) ?: lower_limit(RLIMIT_MEMLOCK, 0) ?:
           lower_limit(RLIMIT_FSIZE, n_machine_bytes);
}

static void forget_environment(void)
{
    for (char **entry = environ; entry && *entry; entry++)
        explicit_bzero(*entry, strlen(*entry));
    clearenv();
}

int hgd_sandbox_native_worker(void)
{
    /* Kernels use it. */
    if (!dlopen("libm.so.6", RTLD_NOW))
        return -ELIBACC;
    if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return -errno;
    forget_environment();
    return limit_resources() ?: drop_root() ?: hgd_dlopen_shim_install() ?:
           allow_only(HGD_SYSCALL_RULES(SCMP_ACT_ALLOW, for_native_worker),
                      HGD_SYSCALL_RULES(SCMP_ACT_TRAP, for_dlopen));
}

int hgd_sandbox_gpu_worker(void)
{
    const struct hgd_syscall_rule to_others[] = { CALL_IF(kill, 0, NE, (scmp_datum_t)getpid(), 0),
                                                  CALL_IF(tgkill, 0, NE, (scmp_datum_t)getpid(),
                                                          0) };
    const struct hgd_syscall_rules sets[] = { HGD_SYSCALL_RULES(REFUSE, not_for_gpu_worker),
                                              HGD_SYSCALL_RULES(REFUSE, to_others) };
    return lower_limit(RLIMIT_CORE, 0)
               ?: hgd_syscall_filter_load(SCMP_ACT_ALLOW, sets, HGD_COUNT(sets));
}
