target_sources(${target} PRIVATE "${PROJECT_SOURCE_DIR}/daemon/worker/core/forecast.c")
