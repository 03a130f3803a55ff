cmake_minimum_required(VERSION 3.25)
project(burnish VERSION 0.2.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ON)
option(BURNISH_PYTHON "Build the Python package, for the interpreter in Python_EXECUTABLE" OFF)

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
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # As on x86-64, char is signed, and plain code rounds a product before it adds to it.
  add_compile_options(-fsigned-char -ffp-contract=off -Wno-psabi)
endif()

set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where the libraries are installed, under the prefix")
include(GNUInstallDirs)

find_package(fmt REQUIRED)
# Else the flag appears only when CMake runs a second time, and everything is compiled again.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(layers)

if(BUILD_TESTING)
  enable_testing()
endif()

add_subdirectory(usage)
add_subdirectory(src)
add_subdirectory(examples)
add_subdirectory(bench)
if(BURNISH_PYTHON)
  add_subdirectory(python)
endif()
add_subdirectory(assay)
include(install)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
