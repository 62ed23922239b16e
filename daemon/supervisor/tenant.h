/* Who a client is. A tenant is who pays; a pool is the set of clients that share a worker, and so
 * an address space. Each user is a tenant with a pool of its own. Both last as long as the daemon.
 */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

struct hgd_pool {
    const char *name;
    uid_t uid; /* Whose rights its native code has. */
    gid_t gid;
    struct hgd_process *worker; /* NULL until a client needs one. */
};

struct hgd_tenant {
    char *name;
    struct hgd_pool *pool;
};

/* NULL if memory ran out. */
struct hgd_tenant *hgd_tenant_of(const struct ucred *peer);
/* NULL if this user has never been a client. */
struct hgd_tenant *hgd_tenant_find(uid_t uid);

/* For a network client. NULL if no tenant has this token. */
struct hgd_tenant *hgd_tenant_by_token(const void *token, size_t n_bytes);

/* Root and the daemon's own user. */
bool hgd_user_is_operator(uid_t uid);
