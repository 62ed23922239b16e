# Projects that call only hipBLAS link roc::rocblas too, since on ROCm the one stands on the other.
# There is no rocBLAS here, so a project that includes its header fails to compile.
if(NOT TARGET roc::rocblas)
  add_library(roc::rocblas INTERFACE IMPORTED)
endif()
