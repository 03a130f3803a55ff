# Models by name. libcurl is in a module, which the library loads only when it has something to ask a server.
burnish_layer(hub UNITY USES data LINKS nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
find_package(CURL 7.87 QUIET)
find_package(OpenSSL QUIET COMPONENTS Crypto)
if(CURL_FOUND AND OpenSSL_FOUND)
  burnish_layer(http SHARED LINKS CURL::libcurl OpenSSL::Crypto)
  # It needs only these layers' headers, and none of their libraries.
  target_include_directories(burnish_http PRIVATE ${PROJECT_BINARY_DIR}/layers/core ${PROJECT_BINARY_DIR}/layers/hub)
  target_link_options(burnish_http PRIVATE LINKER:--no-undefined)
  add_dependencies(burnish_hub burnish_http)
else()
  message(STATUS "libcurl or OpenSSL was not found, so models are not fetched by name")
endif()
