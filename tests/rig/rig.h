/* What every test program is built on. A file of tests/api or tests/unit holds Check tests and ends
 * with RIG_MAIN or RIG_UNIT_MAIN, which lists them. Each test runs in a process of its own, so it
 * is a new client and need not free what it made. CK_RUN_CASE=NAME runs one test.
 *
 * HIPGRAPH_TEST_BACKEND chooses the back end: by default `cpu`, with two devices.
 * HIPGRAPH_TEST_DAEMON_ARGS adds options, separated by spaces, to every daemon. */
#pragma once

#include "common/util.h"

#include <check.h>
#include <hip/hip_runtime_api.h>
#include <jansson.h>
#include <string.h>
#include <sys/types.h>

/* The tests of RIG_MAIN share one daemon, which ends with rig_stop's checks. */
#define RIG_MAIN(...) RIG_MAIN_WITH(true, __VA_ARGS__)
#define RIG_UNIT_MAIN(...) RIG_MAIN_WITH(false, __VA_ARGS__)
#define RIG_MAIN_WITH(daemon, ...)                                                                 \
    int main(void)                                                                                 \
    {                                                                                              \
        const TTest *const tests[] = { __VA_ARGS__ };                                              \
        return rig_main(tests, HGD_COUNT(tests), daemon);                                          \
    }
int rig_main(const TTest *const *tests, size_t n_tests, bool with_daemon);

#define ck_hip(call) ck_hip_eq(call, hipSuccess)
#define ck_hip_eq(call, expected)                                                                  \
    do {                                                                                           \
        hipError_t rig_got = (call);                                                               \
        hipError_t rig_expected = (expected);                                                      \
        if (rig_got != rig_expected)                                                               \
            ck_abort_msg("%s gave %s, not %s", #call, hipGetErrorName(rig_got),                    \
                         hipGetErrorName(rig_expected));                                           \
    } while (0)

#define ck_has(text, part)                                                                         \
    do {                                                                                           \
        const char *rig_text = (text);                                                             \
        ck_assert_msg(strstr(rig_text, part), "no '%s' in: %.2000s", part, rig_text);              \
    } while (0)

/* Waits for something that has no event to wait on, and fails if it does not come. */
#define ck_eventually(condition)                                                                   \
    for (uint64_t rig_since_ns = hgd_now_ns(); !(condition);)                                      \
    ck_assert_msg(rig_pause(rig_since_ns), "still false: %s", #condition)
bool rig_pause(uint64_t since_ns);

/* Ends the test, which counts as skipped unless it has failed. The summary gives the reason. A test
 * that cannot check its promise here calls this, and never just returns. */
_Noreturn void rig_skip(const char *reason);
/* Skips the test unless the daemon has this many devices. */
void rig_need_devices(size_t n_devices);
void rig_skip_under_tsan(const char *reason);
/* "cpu", "cuda" or "rocm". */
bool rig_backend_is(const char *name);

/* A list of strings that ends with NULL. */
#define RIG_ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Gives the test a daemon of its own, with more options unless `args` is NULL, and points
 * HIPGRAPH_URL at it. For tests that harm the daemon or need other options; it must come before the
 * first HIP call. */
struct rig *rig_start(const char *const *args);
/* Hangs up this process's connection, if any. Fails if the daemon is then left with a client,
 * memory, addresses or descriptors, or does not exit cleanly. */
void rig_stop(struct rig *rig);
/* Ends the daemon with SIGKILL instead. Its sockets stay, as after a crash, until rig_free. */
void rig_kill(struct rig *rig);
void rig_free(struct rig *rig);
pid_t rig_pid(const struct rig *rig);
const char *rig_address(const struct rig *rig);

/* Starts another daemon with the same options and then `args`, such as --replace. Returns 0 once
 * that is ready and is the rig's, and the last has exited; or else its exit status. */
int rig_replace(struct rig *rig, const char *const *args);
/* The same in two steps. `prepare`, unless it is NULL, runs in the new process. */
struct rig_successor {
    pid_t pid;
    int ready;
};
struct rig_successor rig_successor_start(const struct rig *rig, const char *const *args,
                                         void (*prepare)(void));
int rig_successor_wait(struct rig *rig, struct rig_successor successor);

/* What `hipgraph status --json` says of the daemon at HIPGRAPH_URL, for the caller to json_decref.
 */
json_t *rig_status(void);
/* A number from this process's entry in `clients`: "memory_bytes", "host_bytes", "requests",
 * "commands", "command_bytes", "graph_launches", "kernels" or "busy_ns". Commands count once the
 * worker has read them, so synchronize first. */
uint64_t rig_usage(const char *counter);

/* The same of any client, or -1 if there is none. */
int64_t rig_client_number(pid_t pid, const char *key);

/* A number from the status by its place, as in rig_number("workers", 0, "pid"), or -1 if there is
 * none. A NULL `list` means the top level. */
int64_t rig_number(const char *list, size_t index, const char *key);
size_t rig_count(const char *list);
bool rig_has_placed_memory(void);

/* Runs `body` in a child, which Check's assertions end. rig_join fails unless it returned. */
pid_t rig_fork(void (*body)(void));
void rig_join(pid_t child);
/* Its letter in /proc, such as 'T' for stopped. */
char rig_process_state(pid_t pid);

/* The path of something in the build folder or bundle, such as "bin/hipgraph". It is never freed.
 */
const char *rig_path(const char *relative);

struct rig_output {
    int status; /* As a shell gives it: the exit status, or 128 plus the signal. */
    char out[1 << 16], err[1 << 14];
};

/* Runs a program, which is looked up in PATH, to its end. */
void rig_run(const char *const *argv, struct rig_output *output);
/* `hipgraph COMMAND PID`, which has to succeed. */
void rig_command_on(const char *command, pid_t pid);
/* Collects what this process writes on stderr between the two calls. The text is never freed. */
void rig_stderr_begin(void);
const char *rig_stderr_end(void);

/* A test whose body is a HIP_TEST of the same name (rig/kernels.hh). */
#define RIG_HIP_TEST(name)                                                                         \
    void name##_body(void);                                                                        \
    START_TEST(name)                                                                               \
    {                                                                                              \
        name##_body();                                                                             \
    }                                                                                              \
    END_TEST
