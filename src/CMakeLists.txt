burnish_layer(core HOT UNITY)
burnish_layer(graph UNITY USES core)
burnish_layer(ops UNITY USES graph)
burnish_layer(autodiff UNITY USES graph)
find_package(hwy REQUIRED)
burnish_layer(backend HOT UNITY USES ops LINKS Threads::Threads hwy::hwy)
# Each vector file includes itself once for each instruction set.
file(GLOB vector_loops CONFIGURE_DEPENDS backend/cpu/simd/*.cpp)
set_property(SOURCE ${vector_loops} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# Interleaving independent vectors hides the latency of the long polynomials. GCC does so on x86 only when asked.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_property(SOURCE backend/cpu/simd/functions.cpp backend/cpu/simd/rows.cpp
               PROPERTY COMPILE_OPTIONS -fschedule-insns -fsched-pressure)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # The vector files are built once, for ARMv8.0; the few loops that use an extension are chosen by hand.
  # Highway counts the registers itself only from 1.4 on.
  target_compile_definitions(burnish_backend PRIVATE HWY_COMPILE_ONLY_STATIC HWY_REGISTERS=32)
  set_property(SOURCE ${vector_loops} APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
  # GCC moves loads up before it hands out registers, and a tile that fills them would spill.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set_property(SOURCE ${vector_loops} APPEND PROPERTY COMPILE_OPTIONS -fno-schedule-insns)
  endif()
endif()
burnish_layer(compile UNITY USES backend autodiff)
burnish_layer(runtime UNITY USES compile)
include(data)
find_package(re2 REQUIRED)
find_package(ONNX REQUIRED)
find_package(nlohmann_json REQUIRED)
# Not onnx_proto: it holds a second copy of the messages, and protobuf aborts when Python's onnx loads the first.
burnish_layer(onnx UNITY USES ops autodiff data
              LINKS ONNX::onnx protobuf::libprotobuf nlohmann_json::nlohmann_json re2::re2 ${utf8proc_LIBRARY})

include(hub)
include(checkpoint)
include(train)

# The shared library. Its users see include/ and nothing else.
burnish_layer(api SHARED UNITY USES run hub)
# Nothing here calls some of what the front ends need from it.
target_link_libraries(burnish_api PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,burnish_run>)
set_property(TARGET burnish_api PROPERTY LINK_LIBRARY_OVERRIDE_burnish_run WHOLE_ARCHIVE)
add_library(burnish ALIAS burnish_api)
# The soname is the C API's, which never changes. The C++ symbols carry their release's version: see exports.map.
set_target_properties(burnish_api PROPERTIES OUTPUT_NAME burnish SOVERSION 0
                      LINK_DEPENDS ${PROJECT_SOURCE_DIR}/src/api/exports.map)
set_property(SOURCE api/version.cpp PROPERTY COMPILE_DEFINITIONS BURNISH_VERSION="${PROJECT_VERSION}")
target_link_options(burnish_api PRIVATE LINKER:--no-undefined,--version-script=${PROJECT_SOURCE_DIR}/src/api/exports.map)

find_package(CLI11 REQUIRED)
burnish_layer(cli PROGRAM UNITY USES api LINKS usage CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(burnish_cli PROPERTIES OUTPUT_NAME burnish)
# Parsing options takes no time to run, and long to optimise.
set_property(SOURCE cli/command.cpp PROPERTY COMPILE_OPTIONS -O0)

# Modules that are loaded at run time, and built only where their libraries are found.
include(arrow)
include(cuda)
include(mpi)
