cmake_minimum_required(VERSION 3.25)
project(burnish VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Layers that run once per graph compile at -O1, for a quick build; burnish_layer(... HOT) asks for more.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
include(cmake/layers.cmake)

if(BUILD_TESTING)
  enable_testing()
endif()

add_subdirectory(src)
add_subdirectory(examples)
if(EXISTS ${PROJECT_SOURCE_DIR}/assay/CMakeLists.txt)
  add_subdirectory(assay)
endif()
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
