pkg_check_modules(libuv REQUIRED IMPORTED_TARGET GLOBAL libuv)

foreach(folder backends/cpu backends/gpu worker gateway supervisor)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()
