# Works alone and through add_subdirectory.
cmake_minimum_required(VERSION 3.21)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(assay VERSION 0.2.0 LANGUAGES CXX)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
  option(BUILD_TESTING "Build the tests" ON)
  enable_testing()
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

if(NOT TARGET usage)
  add_subdirectory(../usage usage)
endif()
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_path(ASSAY_UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
# Not its CMake package, which would bring in OpenSSL. Some distributions split the header from a library.
find_path(ASSAY_HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
find_library(ASSAY_HTTPLIB_LIBRARY cpp-httplib HINTS ${ASSAY_HTTPLIB_INCLUDE_DIR}/../lib NO_SYSTEM_ENVIRONMENT_PATH)

# The explorer becomes one page, and that one string literal.
set(assay_scripts dom.js address.js data.js cases.js detail.js matrix.js timeline.js compare.js history.js app.js)
foreach(name page.html style.css ${assay_scripts})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS web/${name})
endforeach()
set(SCRIPT "")
foreach(name ${assay_scripts})
  file(READ web/${name} text)
  string(APPEND SCRIPT "${text}\n")
endforeach()
file(READ web/style.css STYLE)
file(READ web/page.html text)
string(CONFIGURE "${text}" PAGE @ONLY)
file(CONFIGURE OUTPUT generated/page.inc CONTENT "R\"page(@PAGE@)page\"\n" @ONLY)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/pytest/assay_worker.py)
file(READ src/pytest/assay_worker.py WORKER)
file(CONFIGURE OUTPUT generated/assay_worker.inc CONTENT "R\"worker(@WORKER@)worker\"\n" @ONLY)

# Most of a file's time goes to its headers, so each group of folders compiles as one unit. The private names in a group
# must therefore differ from file to file.
function(assay_sources target group)
  list(TRANSFORM ARGN REPLACE ".+" "src/\\0/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()

add_library(assay_results STATIC)
assay_sources(assay_results results support results report history)
assay_sources(assay_results import import)
target_include_directories(assay_results PUBLIC src)
target_include_directories(assay_results SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS} ${ASSAY_UTFCPP_INCLUDE_DIR})
target_link_libraries(assay_results
  PUBLIC pugixml::pugixml nlohmann_json::nlohmann_json fmt::fmt
  PRIVATE usage Iconv::Iconv ${SQLite3_LIBRARIES} ZLIB::ZLIB)

add_library(assay_runner STATIC)
assay_sources(assay_runner frameworks process frameworks ctest pytest)
assay_sources(assay_runner run run)
target_link_libraries(assay_runner PUBLIC assay_results Threads::Threads)

add_library(assay_cli STATIC)
assay_sources(assay_cli cli cli)
set_source_files_properties(src/cli/serve.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # it is slow, and seldom changes
target_compile_definitions(assay_cli PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")
target_include_directories(assay_cli SYSTEM PRIVATE ${ASSAY_HTTPLIB_INCLUDE_DIR})
target_link_libraries(assay_cli PRIVATE assay_runner usage CLI11::CLI11)
if(ASSAY_HTTPLIB_LIBRARY)
  target_link_libraries(assay_cli PRIVATE ${ASSAY_HTTPLIB_LIBRARY})
endif()

# The linker keeps the first copy of an inline function, so the optimised objects go first.
add_executable(assay $<TARGET_OBJECTS:assay_results>)
target_link_libraries(assay PRIVATE assay_cli)
install(TARGETS assay COMPONENT runtime)

# Only reading results and writing them are hot. Elsewhere, optimising would only lengthen the build.
target_compile_options(assay_results PRIVATE $<$<CONFIG:Release>:-O2>)
target_compile_options(assay_runner PRIVATE -O0)
target_compile_options(assay_cli PRIVATE -O0)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
