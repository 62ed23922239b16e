pkg_check_modules(libuv REQUIRED IMPORTED_TARGET GLOBAL libuv)

foreach(folder backends/cpu backends/gpu sandbox worker gateway supervisor)
  add_subdirectory(${folder})
endforeach()
