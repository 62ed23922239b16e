target_link_libraries(${target} PRIVATE fault_kernels)
