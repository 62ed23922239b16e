hgd_test_kernels(${target} "${CMAKE_CURRENT_LIST_DIR}/per_thread.hip"
  -fgpu-default-stream=per-thread)
add_dependencies(${target} amdhip64_7)
