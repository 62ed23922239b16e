# The tests start their daemons with this too.
add_library(hgd_launcher STATIC launcher.c)
target_link_libraries(hgd_launcher PUBLIC hgd_base)

add_executable(hipgraph main.c run.c status.c)
target_link_libraries(hipgraph PRIVATE hgd_launcher PkgConfig::jansson "${NNG_LIBRARY}")
