# The readers of data sets, and their libraries.
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
# libzip's CMake package insists on its command-line tools, which many systems package apart.
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
burnish_layer(data USES core LINKS ZLIB::ZLIB ${ZIP_LIBRARY} nlohmann_json::nlohmann_json)
set_property(SOURCE data/feed.cpp PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)  # runs at every step
target_include_directories(burnish_data SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})
