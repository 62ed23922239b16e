#include "tools/compiler/util/subprocess.h"

#include "tools/compiler/util/error.h"
#include "tools/compiler/util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

bool hgd_verbose;

static int start(pid_t *child, const struct hgd_list *command,
                 const posix_spawn_file_actions_t *actions)
{
    char **words = (char **)command->items;
    for (size_t i = 0; hgd_verbose && i < command->n; i++)
        fprintf(stderr, "%s%c", words[i], i + 1 < command->n ? ' ' : '\n');
    return posix_spawn(child, words[0], actions, NULL, words, environ);
}

static int wait_for(pid_t child, const char *program)
{
    int status;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR)
            hgd_die("cannot wait for %s: %s", program, strerror(errno));
    }
    return status;
}

const char *hgd_subprocess_output(const struct hgd_list *command)
{
    const char *path = hgd_temp_path(".txt");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, path, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    bool has_worked = !start(&child, command, &actions) && !wait_for(child, command->items[0]);
    posix_spawn_file_actions_destroy(&actions);
    return has_worked ? hgd_file_read(path).bytes : "";
}

void hgd_subprocess_run(const struct hgd_list *command)
{
    const char *program = command->items[0];
    pid_t child;
    int err = start(&child, command, NULL);
    if (err)
        hgd_die("cannot run %s: %s. It needs clang 19, with lld.", program, strerror(err));
    int status = wait_for(child, program);
    if (WIFSIGNALED(status))
        hgd_die("%s ended with the signal \"%s\"", program, strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status))
        exit(WEXITSTATUS(status));
}
