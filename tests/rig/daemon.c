#include "tests/rig/daemon.h"

#include "tools/cli/daemon_process.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_ARGS 64
#define PER_WORKER 3
#define NO_ADDRESS "/dev/null/no-daemon"

struct rig {
    struct hgd_daemon daemon;
    char *args[MAX_ARGS];
    int n_descriptors; /* The supervisor's, less those for workers. */
};

const char *rig_daemon_program = "bin/hipgraphd";
static char outer_address[PATH_MAX] = NO_ADDRESS;

void rig_forget_daemon(void)
{
    snprintf(outer_address, sizeof outer_address, "%s", getenv("HIPGRAPH_URL") ?: NO_ADDRESS);
    setenv("HIPGRAPH_URL", NO_ADDRESS, true);
    unsetenv("HIPGRAPH_POOL");
}

static json_t *fetch_status(void)
{
    static struct rig_output output;
    rig_run(RIG_ARGS(rig_path("bin/hipgraph"), "status", "--json"), &output);
    fputs(output.err, stderr);
    return output.status == 0 ? json_loads(output.out, 0, NULL) : NULL;
}

json_t *rig_status(void)
{
    json_t *status = fetch_status();
    ck_assert_msg(status, "hipgraph status failed");
    return status;
}

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

int64_t rig_client_number(pid_t pid, const char *key)
{
    json_t *status = rig_status();
    json_int_t value = -1;
    size_t i;
    json_t *client;
    json_array_foreach(json_object_get(status, "clients"), i, client)
        if (number(client, "pid") == pid && json_object_get(client, key))
            value = number(client, key);
    json_decref(status);
    return value;
}

uint64_t rig_usage(const char *counter)
{
    int64_t value = rig_client_number(getpid(), counter);
    ck_assert_msg(value >= 0, "this process is no client, or has no counter '%s'", counter);
    return (uint64_t)value;
}

int64_t rig_number(const char *list, size_t index, const char *key)
{
    json_t *status = rig_status();
    const json_t *object = list ? json_array_get(json_object_get(status, list), index) : status;
    int64_t value = json_object_get(object, key) ? number(object, key) : -1;
    json_decref(status);
    return value;
}

size_t rig_count(const char *list)
{
    json_t *status = rig_status();
    size_t n = json_array_size(json_object_get(status, list));
    json_decref(status);
    return n;
}

void rig_need_devices(size_t n_devices)
{
    char reason[64];
    snprintf(reason, sizeof reason, "it needs %zu devices", n_devices);
    if (rig_count("devices") < n_devices)
        rig_skip(reason);
}

void rig_skip_under_tsan(const char *reason)
{
#ifdef __SANITIZE_THREAD__
    rig_skip(reason);
#endif
    (void)reason;
}

static const char *backend(void)
{
    return getenv("HIPGRAPH_TEST_BACKEND") ?: "cpu";
}

bool rig_backend_is(const char *name)
{
    if (strcmp(backend(), "auto") != 0)
        return strcmp(backend(), name) == 0;
    json_t *status = rig_status();
    bool is = strcmp(json_string_value(json_object_get(status, "backend")), name) == 0;
    json_decref(status);
    return is;
}

/* How many of a process's descriptors have `part` in their name. */
static int count_descriptors(pid_t pid, const char *part)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    int n = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char name[256] = "";
        char link[PATH_MAX];
        snprintf(link, sizeof link, "%s/%s", path, entry->d_name);
        n += readlink(link, name, sizeof name - 1) > 0 && strstr(name, part);
    }
    if (folder)
        closedir(folder);
    return n;
}

/* Whether a process still has memory that the supervisor made for a client. */
static bool has_client_memory(pid_t pid)
{
    static const char *const names[] = { "memfd:hipgraph-session", "memfd:hipgraph-host" };
    char line[PATH_MAX];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    bool has = false;
    while (maps && fgets(line, sizeof line, maps))
        for (size_t i = 0; i < HGD_COUNT(names); i++)
            has |= strstr(line, names[i]) != NULL;
    if (maps)
        fclose(maps);
    for (size_t i = 0; i < HGD_COUNT(names); i++)
        has |= count_descriptors(pid, names[i]) > 0;
    return has;
}

static const char *find_leftover(const struct rig *rig, const json_t *status)
{
    size_t i;
    const json_t *item;
    if (json_array_size(json_object_get(status, "clients")) > 0)
        return "the daemon still has a client";
    json_array_foreach(json_object_get(status, "devices"), i, item)
        if (number(item, "memory_bytes"))
            return "the daemon still has device memory";
    if (number(status, "host_bytes"))
        return "the daemon still has host memory";
    if (number(status, "address_bytes"))
        return "the daemon still has addresses given out";
    if (has_client_memory(rig->daemon.pid))
        return "the supervisor still has a client's shared memory";

    /* A worker that runs on another daemon has a session of its own. */
    bool is_nested = strstr(getenv("HIPGRAPH_TEST_DAEMON_ARGS") ?: "", "--rocm-library") ||
                     strcmp(json_string_value(json_object_get(status, "backend")), "rocm") == 0;
    const json_t *workers = json_object_get(status, "workers");
    json_array_foreach(workers, i, item)
        if (!is_nested && has_client_memory((pid_t)number(item, "pid")))
            return "a worker still has a client's shared memory";

    /* The connection that asked for the status takes a moment to close. */
    int n_expected = rig->n_descriptors + PER_WORKER * (int)json_array_size(workers);
    for (int try = 0; try < 10; try++, usleep(1000))
        if (count_descriptors(rig->daemon.pid, "") <= n_expected)
            return NULL;
    return "the supervisor has more descriptors than it started with";
}

struct rig *rig_launch(const char *const *args)
{
    const char *all[MAX_ARGS] = { "--backend", backend(), "--cpu-devices", "2" };
    size_t n = 4;
    char words[PATH_MAX];
    snprintf(words, sizeof words, "%s", getenv("HIPGRAPH_TEST_DAEMON_ARGS") ?: "");
    for (char *rest, *word = strtok_r(words, " ", &rest); word && n < MAX_ARGS - 1;
         word = strtok_r(NULL, " ", &rest))
        all[n++] = word;
    while (args && *args && n < MAX_ARGS - 1)
        all[n++] = *args++;

    struct rig *rig = calloc(1, sizeof *rig);
    setenv("HIPGRAPH_URL", outer_address, true);
    if (!rig || hgd_daemon_start(&rig->daemon, rig_path(rig_daemon_program), all) != 0) {
        free(rig);
        return NULL;
    }
    setenv("HIPGRAPH_URL", rig->daemon.address, true);
    for (size_t i = 0; i < n; i++)
        rig->args[i] = strdup(all[i]);
    rig->n_descriptors = count_descriptors(rig->daemon.pid, "") - PER_WORKER;
    return rig;
}

struct rig *rig_start(const char *const *args)
{
    struct rig *rig = rig_launch(args);
    ck_assert_msg(rig, "the daemon did not start");
    return rig;
}

struct rig_successor rig_successor_start(const struct rig *rig, const char *const *args,
                                         void (*prepare)(void))
{
    int ready[2];
    ck_assert_int_eq(pipe2(ready, O_CLOEXEC), 0);
    pid_t pid = hgd_child_fork(SIGTERM);
    if (pid == 0) {
        char option[32];
        snprintf(option, sizeof option, "--ready-fd=%d", fcntl(ready[1], F_DUPFD, 3));
        const char *all[2 * MAX_ARGS] = { rig_path(rig_daemon_program), "--quiet", option,
                                          "--listen", rig->daemon.address };
        size_t n = 5;
        for (char *const *arg = rig->args; *arg; arg++)
            all[n++] = *arg;
        while (args && *args && n + 1 < HGD_COUNT(all))
            all[n++] = *args++;
        setenv("HIPGRAPH_URL", outer_address, true);
        if (prepare)
            prepare();
        execv(all[0], (char **)all);
        _exit(EXIT_FAILURE);
    }
    close(ready[1]);
    return (struct rig_successor){ pid, ready[0] };
}

int rig_successor_wait(struct rig *rig, struct rig_successor successor)
{
    bool is_ready = read(successor.ready, &(char){ 0 }, 1) == 1;
    close(successor.ready);
    if (!is_ready)
        return hgd_child_wait(successor.pid) ?: EXIT_FAILURE;
    if (rig->daemon.pid > 0)
        (void)hgd_child_wait(rig->daemon.pid);
    rig->daemon.pid = successor.pid;
    return 0;
}

int rig_replace(struct rig *rig, const char *const *args)
{
    return rig_successor_wait(rig, rig_successor_start(rig, args, NULL));
}

pid_t rig_pid(const struct rig *rig)
{
    return rig->daemon.pid;
}

const char *rig_address(const struct rig *rig)
{
    return rig->daemon.address;
}

static void hang_up(pid_t daemon)
{
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        struct ucred peer;
        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
            peer.pid == daemon)
            shutdown(fd, SHUT_RDWR);
    }
    if (folder)
        closedir(folder);
}

static const char *await_idle(const struct rig *rig)
{
    setenv("HIPGRAPH_URL", rig->daemon.address, true);
    hang_up(rig->daemon.pid);
    const char *wrong;
    bool answers;
    uint64_t since_ns = hgd_now_ns();
    do {
        json_t *status = fetch_status();
        answers = status;
        wrong = answers ? find_leftover(rig, status) : "the daemon does not answer";
        json_decref(status);
    } while (wrong && answers && rig_pause(since_ns));
    return wrong;
}

const char *rig_finish(struct rig *rig)
{
    const char *wrong = await_idle(rig);
    if (hgd_daemon_stop(&rig->daemon, SIGTERM) != 0 && !wrong)
        wrong = "the daemon did not exit cleanly";
    if (access(rig->daemon.address, F_OK) == 0 && !wrong)
        wrong = "the daemon left its socket behind";
    rig_free(rig);
    return wrong;
}

void rig_stop(struct rig *rig)
{
    const char *wrong = rig_finish(rig);
    ck_assert_msg(!wrong, "%s", wrong);
}

void rig_kill(struct rig *rig)
{
    hgd_daemon_stop(&rig->daemon, SIGKILL);
}

void rig_free(struct rig *rig)
{
    hgd_daemon_stop(&rig->daemon, SIGTERM);
    hgd_daemon_remove_folder(&rig->daemon);
    for (char **arg = rig->args; *arg; arg++)
        free(*arg);
    free(rig);
}

bool rig_has_placed_memory(void)
{
    json_t *status = rig_status();
    const json_t *device = json_array_get(json_object_get(status, "devices"), 0);
    bool is_placed = strcmp(json_string_value(json_object_get(device, "memory")), "placed") == 0;
    json_decref(status);
    return is_placed;
}
