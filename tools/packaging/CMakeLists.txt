# What `cmake --install` installs, in three components that are also the Debian packages. Programs
# find their libraries from their own place, so any prefix will do.
set(here "${CMAKE_CURRENT_BINARY_DIR}")

# hgd_manual(COMPONENT PAGE SUMMARY SOURCE DEPENDENCY)
function(hgd_manual component page summary source dependency)
  add_custom_command(OUTPUT ${page}.gz DEPENDS manual ${dependency} VERBATIM
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/manual" ${page} "${summary}" "${source}")
  add_custom_target(manual-${page} ALL DEPENDS ${page}.gz)
  add_dependencies(product manual-${page})
  string(REGEX MATCH ".$" section ${page})
  install(FILES "${here}/${page}.gz" DESTINATION share/man/man${section} COMPONENT ${component})
endfunction()

# Each component has one program, whose name it takes in Debian but for the client.
function(hgd_component component package program summary)
  install(TARGETS ${program} DESTINATION bin COMPONENT ${component})
  hgd_manual(${component} ${program}.1 "${summary}" "$<TARGET_FILE:${program}>" ${program})
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${program}
    COMPONENT ${component})
  install(FILES ../../LICENSE DESTINATION share/doc/${package} RENAME copyright COMPONENT ${component})
  string(TOUPPER ${component} component)
  set(CPACK_DEBIAN_${component}_PACKAGE_NAME ${package} PARENT_SCOPE)
  set(CPACK_COMPONENT_${component}_DESCRIPTION "This package is to ${summary}." PARENT_SCOPE)
endfunction()

# The runtime stays in a folder that the loader does not search, so it cannot shadow ROCm's.
hgd_component(client hipgraph-client hipgraph "run HIP programs through hipgraphd")
add_dependencies(manual-hipgraph.1 hipgraph-bench) # The page has the help of each command.
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/hipgraph" DESTINATION lib COMPONENT client
  PATTERN hipgraph-runner PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                      WORLD_READ WORLD_EXECUTE)
install(TARGETS hipgraph-self-test DESTINATION bin COMPONENT client)
install(FILES ../../include/hipgraph.h DESTINATION include COMPONENT client)
configure_file(hipgraph.pc.in hipgraph.pc @ONLY)
install(FILES "${here}/hipgraph.pc" DESTINATION lib/pkgconfig COMPONENT client)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(hipgraph-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES hipgraph-config.cmake "${here}/hipgraph-config-version.cmake"
  DESTINATION lib/cmake/hipgraph COMPONENT client)

hgd_component(daemon hipgraphd hipgraphd "share this machine's GPUs among HIP programs")
install(TARGETS hipgraph-bench DESTINATION bin COMPONENT daemon)
install(FILES ../../systemd/hipgraphd.socket
  ../../systemd/hipgraphd-amdgpu.service ../../systemd/hipgraphd-nvidia.service
  DESTINATION lib/systemd/system COMPONENT daemon)
install(FILES ../../systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME hipgraphd.conf
  COMPONENT daemon)
install(DIRECTORY ../../docs/ ../../deploy DESTINATION share/doc/hipgraphd COMPONENT daemon)
set(default_config "${PROJECT_SOURCE_DIR}/systemd/hipgraphd.conf")
hgd_manual(daemon hipgraphd.conf.5 "hipgraphd's settings" "${default_config}" "${default_config}")
install(SCRIPT daemon.cmake COMPONENT daemon)

hgd_component(compiler hipgraph-cc hipgraph-cc "compile HIP for the CPU, NVIDIA and AMD at once")
# Its folder in the build has links to AMD's headers and device libraries, which are copied.
install(CODE "
  execute_process(COMMAND \"${CMAKE_CURRENT_SOURCE_DIR}/copy-tree\" \"${PROJECT_BINARY_DIR}/lib/hipgraph-cc\"
                          \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib\"
                  COMMAND_ERROR_IS_FATAL ANY)" COMPONENT compiler)
foreach(notice share/doc/libamdhip64-dev ../rocm-device-libs/share/doc/ROCm-Device-Libs
               ../hipblas/share/doc/libhipblas-dev ../hipblas/share/doc/libhipblas-common-dev)
  install(DIRECTORY "${HGD_HIP_ROOT}/${notice}" DESTINATION share/doc/hipgraph-cc OPTIONAL
    COMPONENT compiler PATTERN *.gz EXCLUDE)
endforeach()
install(DIRECTORY ../../examples DESTINATION share/doc/hipgraph-cc COMPONENT compiler
  PATTERN CMakeLists.txt EXCLUDE PATTERN demo EXCLUDE PATTERN layers EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The hipgraphd project <hipgraphd@example.invalid>" CACHE STRING
    "The packages' maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU sharing for HIP programs")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${PROJECT_BINARY_DIR}/lib/hipgraph")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(client "hipgraph-client (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_DAEMON_PACKAGE_DEPENDS "${client}, systemd | systemd-sysusers, procps")
set(CPACK_DEBIAN_DAEMON_PACKAGE_RECOMMENDS libopenblas0)
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS "${client}, clang-19, clang-tools-19, lld-19, llvm-19")
file(GLOB CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA debian/*)
set(CPACK_OUTPUT_CONFIG_FILE "${here}/CPackConfig.cmake")
include(CPack)
