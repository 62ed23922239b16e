#include "daemon/supervisor/tenant.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

struct user {
    struct hgd_tenant tenant;
    struct hgd_pool pool;
    SLIST_ENTRY(user) link;
};

static SLIST_HEAD(, user) users;

struct hgd_tenant *hgd_tenant_find(uid_t uid)
{
    struct user *user;
    SLIST_FOREACH(user, &users, link)
        if (user->pool.uid == uid)
            return &user->tenant;
    return NULL;
}

struct hgd_tenant *hgd_tenant_of(const struct ucred *peer)
{
    struct hgd_tenant *known = hgd_tenant_find(peer->uid);
    if (known)
        return known;

    char number[16];
    snprintf(number, sizeof number, "%u", peer->uid);
    const struct passwd *account = getpwuid(peer->uid);
    char *name = strdup(account ? account->pw_name : number);
    struct user *user = name ? malloc(sizeof *user) : NULL;
    if (!user) {
        free(name);
        return NULL;
    }
    *user = (struct user){
        .tenant = { name, &user->pool },
        .pool = { .name = name, .uid = peer->uid, .gid = account ? account->pw_gid : peer->gid },
    };
    SLIST_INSERT_HEAD(&users, user, link);
    return &user->tenant;
}

/* Users are known by their sockets, and have no tokens. */
struct hgd_tenant *hgd_tenant_by_token(const void *token, size_t n_bytes)
{
    (void)token, (void)n_bytes;
    return NULL;
}

bool hgd_user_is_operator(uid_t uid)
{
    return uid == 0 || uid == geteuid();
}
