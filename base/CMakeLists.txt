file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hgd_base STATIC ${sources})
target_link_libraries(hgd_base PUBLIC Threads::Threads)
