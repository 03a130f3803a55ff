# Works alone and through add_subdirectory.
cmake_minimum_required(VERSION 3.21)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(assay VERSION 0.1.0 LANGUAGES CXX)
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

add_library(assay_results STATIC
  src/support/files.cpp src/support/regex.cpp src/support/text.cpp src/support/times.cpp
  src/results/causes.cpp src/results/kernel_trace.cpp src/results/results.cpp src/results/transcript.cpp
  src/import/bazel_tree.cpp src/import/ctest_xml.cpp src/import/gtest_log.cpp src/import/gtest_marker.cpp
  src/import/import.cpp src/import/json.cpp src/import/junit.cpp src/import/resultstore.cpp src/import/xml.cpp
  src/report/console.cpp src/report/json_report.cpp src/report/json_writer.cpp src/report/junit_report.cpp
  src/history/database.cpp src/history/history.cpp src/history/trends.cpp)
target_include_directories(assay_results PUBLIC src)
target_include_directories(assay_results SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
target_link_libraries(assay_results
  PUBLIC pugixml::pugixml nlohmann_json::nlohmann_json
  PRIVATE usage fmt::fmt Iconv::Iconv ${SQLite3_LIBRARIES} ZLIB::ZLIB)

add_library(assay_runner STATIC
  src/process/command.cpp src/process/process.cpp
  src/frameworks/catch2.cpp src/frameworks/detect.cpp src/frameworks/doctest.cpp src/frameworks/googletest.cpp
  src/frameworks/plain_command.cpp src/frameworks/report_observer.cpp
  src/run/ctest_folder.cpp src/run/discovery.cpp src/run/investigation.cpp src/run/job_queue.cpp src/run/plan.cpp
  src/run/runner.cpp src/run/verdicts.cpp)
target_link_libraries(assay_runner PUBLIC assay_results Threads::Threads)

add_executable(assay src/cli/commands.cpp src/cli/main.cpp src/cli/page.cpp src/cli/publisher.cpp src/cli/serve.cpp)
target_compile_definitions(assay PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")
target_include_directories(assay PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(assay SYSTEM PRIVATE ${ASSAY_HTTPLIB_INCLUDE_DIR})
target_link_libraries(assay PRIVATE assay_runner usage CLI11::CLI11)
if(ASSAY_HTTPLIB_LIBRARY)
  target_link_libraries(assay PRIVATE ${ASSAY_HTTPLIB_LIBRARY})
endif()
install(TARGETS assay COMPONENT runtime)

# Only reading a log and writing its JSON are hot. Elsewhere, optimising further would only lengthen the build.
set_property(TARGET assay_results assay_runner APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
target_compile_options(assay PRIVATE -O0)
set_source_files_properties(
  src/support/text.cpp src/results/kernel_trace.cpp src/results/transcript.cpp src/import/gtest_log.cpp
  src/import/gtest_marker.cpp src/report/json_report.cpp src/report/json_writer.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
