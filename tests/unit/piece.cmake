target_sources(${target} PRIVATE "${PROJECT_SOURCE_DIR}/daemon/backends/gpu/piece.c")
