cmake_minimum_required(VERSION 3.22)
project(hipgraphd VERSION 0.1.0 LANGUAGES C ASM)

set(HGD_HIP_ROOT "${PROJECT_SOURCE_DIR}/build/deps/hip" CACHE PATH
    "Holds include/hip: AMD's HIP headers, 6.3 or later")
set(HGD_HIPBLAS_ROOT "${HGD_HIP_ROOT}/../hipblas" CACHE PATH
    "Holds include/hipblas and include/hipblas-common. Without them there is no hipBLAS.")
set(HGD_SANITIZE "" CACHE STRING "Value of -fsanitize=, if any")
option(HGD_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
# Assertions guard the daemon's own invariants, so they stay on.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_compile_definitions(_GNU_SOURCE __HIP_PLATFORM_AMD__ HGD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes -Wpointer-arith -Wwrite-strings -Wundef
                    $<$<BOOL:${HGD_WERROR}>:-Werror>)
if(HGD_SANITIZE)
  add_compile_options(-fsanitize=${HGD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HGD_SANITIZE})
endif()
include_directories("${PROJECT_SOURCE_DIR}")
include_directories(SYSTEM "${HGD_HIP_ROOT}/include" "${PROJECT_BINARY_DIR}/generated")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

include(tools/compiler/kernels.cmake)
enable_testing()
foreach(folder common proto graph client daemon tools/compiler tools/cli libs examples)
  add_subdirectory(${folder})
endforeach()

# These run on whatever GPU their user has, so they carry code for the usual ones.
set(HGD_AMD_TARGETS "gfx906,gfx908,gfx90a,gfx942,gfx1030,gfx1100,gfx1101,gfx1151,gfx1201"
    CACHE STRING "The AMD GPUs that hipgraph doctor and bench can use, besides this machine's")
set(HGD_ANY_GPU --offload-arch=native)
if(HGD_AMD_TARGETS AND NOT HGD_SANITIZE AND EXISTS "${PROJECT_BINARY_DIR}/lib/hipgraph-cc/amdgcn")
  list(APPEND HGD_ANY_GPU "--offload-arch=${HGD_AMD_TARGETS}")
endif()
add_subdirectory(tools/self_test)
add_subdirectory(tools/bench)

# `product` is every program and library so far: all but the tests.
add_custom_target(product)
function(hgd_add_to_product folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(excluded ${target} EXCLUDE_FROM_ALL)
    if(NOT excluded AND NOT target STREQUAL "product")
      add_dependencies(product ${target})
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(inner ${folders})
    hgd_add_to_product("${inner}")
  endforeach()
endfunction()
hgd_add_to_product("${PROJECT_SOURCE_DIR}")

add_subdirectory(tests)

if(NOT HGD_SANITIZE)
  add_subdirectory(tools/packaging)
endif()
