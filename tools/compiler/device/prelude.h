/* Opens every source in the portable device pass, which reads AMD's headers as they are but has the
 * NVPTX triple. It hides that triple, and presents HGD_PORTABLE_ARCH in its place. */
#pragma once
#pragma clang system_header

#undef __CUDA_ARCH__
#undef __NVPTX__
#undef __PTX__
#define __HIPGRAPH_PORTABLE__ 1
#define __AMD__ 1
#define __AMDGPU__ 1
#define __AMDGCN__ 1
#define __GFX10__ 1
#define __gfx1030__ 1
#define __amdgcn_processor__ "gfx1030"
#define __amdgcn_target_id__ "gfx1030"
#define __AMDGCN_WAVEFRONT_SIZE 32
#define __AMDGCN_WAVEFRONT_SIZE__ 32

/* The triple has a built-in of this name. */
#define __syncthreads __hipgraph_syncthreads
/* __launch_bounds__ becomes a note that hipgraph-cc reads. */
#define amdgpu_flat_work_group_size(least, most) annotate("hipgraph.max_threads", (unsigned)(most))
#define amdgpu_waves_per_eu(...)

#include "amd_builtins.hh"

#include <__clang_hip_runtime_wrapper.h>
