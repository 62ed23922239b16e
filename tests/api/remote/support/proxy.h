/* Stands between one client and a gateway on loopback, and is as bad a network as a test likes. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct proxy_way {
    /* The test's to set, at any time. */
    atomic_bool is_held;           /* Nothing is delivered, not even a hang-up. */
    _Atomic uint64_t cut_at_bytes; /* Unless it is 0, the link breaks once so many have passed. */
    /* The proxy's. */
    _Atomic uint64_t n_bytes;
    /* The longest chain of messages, each sent after the one before it came, that has arrived. */
    _Atomic uint64_t n_hops;
};

/* It is shared with the proxy's process and with the test's children. */
struct proxy {
    struct proxy_way up, down;
    _Atomic uint64_t delay_ns; /* Each way. */
    /* Unless it is 0, each connection is cut after a random number of bytes up to this. */
    _Atomic uint64_t most_bytes;
    _Atomic unsigned n_connections;
    uint16_t port;
};

/* It ends with the test. */
struct proxy *proxy_start(uint16_t gateway_port);
