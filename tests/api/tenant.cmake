hgd_test_kernels(${target} "${CMAKE_CURRENT_SOURCE_DIR}/api/fault.hip")
