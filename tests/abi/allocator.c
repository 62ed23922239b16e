/* Has as much thread-local storage as jemalloc 5.3, and of the same model. */
_Thread_local char allocator_cache[2632] __attribute__((tls_model("initial-exec")));

char *allocator_get(void);
char *allocator_get(void)
{
    return allocator_cache;
}
