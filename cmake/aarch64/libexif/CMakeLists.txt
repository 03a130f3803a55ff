# Builds libexif from the folder SOURCES. Its own build would need autoconf, automake, libtool and gettext.
cmake_minimum_required(VERSION 3.25)
project(libexif LANGUAGES C)

file(WRITE ${PROJECT_BINARY_DIR}/config.h [[
#define HAVE_LOCALTIME_R 1
#define GETTEXT_PACKAGE "libexif"
]])
file(WRITE ${PROJECT_BINARY_DIR}/libexif/_stdint.h "#include <stdint.h>\n")
file(GLOB_RECURSE sources ${SOURCES}/libexif/*.c)
add_library(exif SHARED ${sources})
target_include_directories(exif PRIVATE ${SOURCES} ${PROJECT_BINARY_DIR})
target_link_libraries(exif PRIVATE m)

file(GLOB headers ${SOURCES}/libexif/*.h ${PROJECT_BINARY_DIR}/libexif/*.h)
install(TARGETS exif)
install(FILES ${headers} DESTINATION include/libexif)
