# The readers of data sets, and their libraries.
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Iconv REQUIRED)
# libzip's CMake package insists on its command-line tools, which many systems package apart.
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
# Many systems ship these two without a CMake package.
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
burnish_layer(data USES core LINKS ZLIB::ZLIB ${ZIP_LIBRARY} nlohmann_json::nlohmann_json JPEG::JPEG PNG::PNG
                                   ${UTF8PROC_LIBRARY} ${PCRE2_LIBRARY} Iconv::Iconv Threads::Threads)
# These run at every step.
set_property(SOURCE data/feed.cpp data/image/pixels.cpp data/image/resize.cpp PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_include_directories(burnish_data SYSTEM PRIVATE ${ZIP_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR} ${PCRE2_INCLUDE_DIR})
