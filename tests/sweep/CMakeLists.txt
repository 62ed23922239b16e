# The product's own objects, linked again with a trap in front of their allocations.
add_library(sweep-trap OBJECT trap.c)
target_link_options(sweep-trap INTERFACE
  "LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup")

add_executable(hipgraphd-trapped daemon.c $<TARGET_OBJECTS:hipgraphd>)
target_link_libraries(hipgraphd-trapped PRIVATE sweep-trap hgd_supervisor_needs)
target_link_options(hipgraphd-trapped PRIVATE "LINKER:--wrap=hgd_backend_cpu")

add_executable(api-sweep sweep.c)
target_link_libraries(api-sweep PRIVATE sweep-trap hgd_client hgd_rig)
hgd_test_kernels(api-sweep "${CMAKE_CURRENT_SOURCE_DIR}/../api/fault.hip")
add_dependencies(api-sweep hipgraphd-trapped)
add_test(NAME api-sweep COMMAND api-sweep)
