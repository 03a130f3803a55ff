burnish_layer(core HOT)
burnish_layer(graph USES core)
burnish_layer(ops USES graph)
burnish_layer(autodiff USES graph)
find_package(hwy REQUIRED)
burnish_layer(backend HOT USES ops LINKS Threads::Threads hwy::hwy)
# Interleaving independent vectors hides the latency of the long polynomials. GCC does so on x86 only when asked.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_property(SOURCE backend/cpu/simd/functions.cpp backend/cpu/simd/rows.cpp
               PROPERTY COMPILE_OPTIONS -fschedule-insns -fsched-pressure)
endif()
burnish_layer(compile USES backend autodiff)
burnish_layer(runtime USES compile)
find_package(ONNX REQUIRED)
# Not onnx_proto: it holds a second copy of the messages, and protobuf aborts when Python's onnx loads the first.
burnish_layer(onnx USES ops autodiff LINKS ONNX::onnx protobuf::libprotobuf)

find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
# libzip's CMake package insists on its command-line tools, which many systems package apart.
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
burnish_layer(data USES core LINKS ZLIB::ZLIB ${ZIP_LIBRARY} nlohmann_json::nlohmann_json)
set_property(SOURCE data/feed.cpp PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)  # runs at every step
target_include_directories(burnish_data SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})

burnish_layer(train USES runtime autodiff ops onnx data)

# The shared library. Its users see include/ and nothing else.
burnish_layer(api SHARED USES train)
add_library(burnish ALIAS burnish_api)
set_target_properties(burnish_api PROPERTIES OUTPUT_NAME burnish SOVERSION ${PROJECT_VERSION_MAJOR})
set_property(SOURCE api/version.cpp PROPERTY COMPILE_DEFINITIONS BURNISH_VERSION="${PROJECT_VERSION}")
target_link_options(burnish_api PRIVATE LINKER:--no-undefined,--version-script=${PROJECT_SOURCE_DIR}/src/api/exports.map)

find_package(CLI11 REQUIRED)
burnish_layer(cli PROGRAM USES api LINKS CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(burnish_cli PROPERTIES OUTPUT_NAME burnish)
# Parsing options takes no time to run, and long to optimise.
set_property(SOURCE cli/main.cpp PROPERTY COMPILE_OPTIONS -O0)
