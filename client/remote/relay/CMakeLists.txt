# Linked in and hidden, OpenSSL cannot clash with a program's own, nor be cleaned up by that
# program's exit while it still calls HIP.
find_library(HGD_SSL_LIBRARY NAMES libssl.a ssl HINTS ${openssl_LIBDIR} REQUIRED)
find_library(HGD_CRYPTO_LIBRARY NAMES libcrypto.a crypto HINTS ${openssl_LIBDIR} REQUIRED)

set(folder "${PROJECT_BINARY_DIR}/lib/hipgraph")
add_library(hipgraph-relay MODULE handshake.c link.c receiver.c relay.c)
set_target_properties(hipgraph-relay PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}"
  C_VISIBILITY_PRESET hidden BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/deps")
target_link_libraries(hipgraph-relay PRIVATE hgd_net "${HGD_SSL_LIBRARY}" "${HGD_CRYPTO_LIBRARY}")
target_link_options(hipgraph-relay PRIVATE "LINKER:-z,nodelete,-z,defs,--exclude-libs,ALL")
# It copies libraries into the same folder, so it comes second.
add_dependencies(hipgraph-relay amdhip64)
add_custom_command(TARGET hipgraph-relay POST_BUILD VERBATIM COMMAND
  "${PROJECT_SOURCE_DIR}/tools/packaging/copy-libraries" "${folder}/deps" "$<TARGET_FILE:hipgraph-relay>")
