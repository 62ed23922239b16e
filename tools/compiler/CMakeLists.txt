# The portable device pass relies on how this one version of clang behaves.
find_program(HGD_LLVM_CONFIG NAMES llvm-config-19 REQUIRED)
foreach(fact bindir includedir libdir)
  execute_process(COMMAND "${HGD_LLVM_CONFIG}" --${fact} OUTPUT_VARIABLE llvm_${fact}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
execute_process(COMMAND "${llvm_bindir}/clang" -print-resource-dir OUTPUT_VARIABLE clang_resources
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_library(HGD_LLVM_LIBRARY NAMES LLVM-19 LLVM HINTS "${llvm_libdir}" REQUIRED)

# All that hipgraph-cc reads, laid out as a ROCm installation is.
set(home "${PROJECT_BINARY_DIR}/lib/hipgraph-cc")
add_subdirectory(rocm)
set(portable "${home}/portable/cpu.bc" "${home}/portable/nvidia.bc")
foreach(header prelude.h amd_builtins.hh builtins.h warp_sync.h)
  list(APPEND portable "${home}/portable/${header}")
  configure_file(device/${header} "${home}/portable/${header}" COPYONLY)
endforeach()

function(hgd_device_library target)
  set(parts "")
  foreach(name ${target} ${ARGN} atomic grid half heap integer math printf printf_length rounding warp)
    set(part "${CMAKE_CURRENT_BINARY_DIR}/${target}-${name}.bc")
    string(TOUPPER "HGD_${target}" macro)
    add_custom_command(OUTPUT "${part}" DEPENDS device/${name}.c DEPFILE "${part}.d" VERBATIM
      COMMAND "${llvm_bindir}/clang" "@${CMAKE_CURRENT_SOURCE_DIR}/device/flags" -D${macro}
              "-I${PROJECT_SOURCE_DIR}" "$<IF:$<BOOL:${HGD_WERROR}>,-Werror,-Wno-error>"
              -MD -MF "${part}.d" -c -emit-llvm "${CMAKE_CURRENT_SOURCE_DIR}/device/${name}.c"
              -o "${part}")
    list(APPEND parts "${part}")
  endforeach()
  add_custom_command(OUTPUT "${home}/portable/${target}.bc" DEPENDS ${parts} VERBATIM
    COMMAND "${llvm_bindir}/llvm-link" ${parts} -o "${home}/portable/${target}.bc")
endfunction()
hgd_device_library(cpu cpu_math)
hgd_device_library(nvidia)

file(GLOB sources CONFIGURE_DEPENDS *.c cpu/*.c ir/*.c nvidia/*.c segment/*.c util/*.c)
add_executable(hipgraph-cc ${sources} ${portable})
# Whatever is built with it is built again when these change.
set_target_properties(hipgraph-cc PROPERTIES LINK_DEPENDS "${portable}")
target_include_directories(hipgraph-cc SYSTEM PRIVATE "${llvm_includedir}")
target_compile_definitions(hipgraph-cc PRIVATE
  HGD_LLVM_PROGRAMS="${llvm_bindir}" HGD_CLANG_RESOURCES="${clang_resources}")
target_link_libraries(hipgraph-cc PRIVATE hgd_code PkgConfig::code_libraries "${HGD_LLVM_LIBRARY}" stdc++)
set(HGD_COMPILER_DEPENDS hipgraph-cc CACHE INTERNAL "")
