# The two parts of libonnx that we use, its messages and its text parser, from the sources in ONNX's Python package.
# SOURCES is the folder that holds onnx/, and PROTOC is the protobuf compiler.
cmake_minimum_required(VERSION 3.25)
project(ONNX LANGUAGES CXX)
find_package(protobuf CONFIG REQUIRED)

# We use reflection, which the lite runtime lacks.
file(READ ${SOURCES}/onnx/onnx-ml.proto schema)
string(REPLACE "option optimize_for = LITE_RUNTIME;" "" schema "${schema}")
file(WRITE ${PROJECT_BINARY_DIR}/onnx/onnx-ml.proto "${schema}")
execute_process(COMMAND ${PROTOC} --cpp_out=dllexport_decl=ONNX_API:. onnx/onnx-ml.proto
                WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)

add_library(onnx SHARED ${PROJECT_BINARY_DIR}/onnx/onnx-ml.pb.cc ${SOURCES}/onnx/defs/parser.cc
                        ${SOURCES}/onnx/common/status.cc)
set_target_properties(onnx PROPERTIES UNITY_BUILD ON CXX_STANDARD 20)
target_include_directories(onnx PRIVATE ${SOURCES} ${PROJECT_BINARY_DIR} INTERFACE $<INSTALL_INTERFACE:include>)
target_compile_definitions(onnx PUBLIC ONNX_NAMESPACE=onnx ONNX_ML=1)
target_compile_options(onnx PRIVATE -includeonnx/onnx_pb.h)  # for ONNX_API
target_link_libraries(onnx PUBLIC protobuf::libprotobuf)
target_link_options(onnx PRIVATE LINKER:--no-undefined)
add_library(onnx_proto INTERFACE)

install(TARGETS onnx onnx_proto EXPORT ONNXTargets)
install(DIRECTORY ${SOURCES}/onnx ${PROJECT_BINARY_DIR}/onnx TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN test EXCLUDE)
install(EXPORT ONNXTargets NAMESPACE ONNX:: DESTINATION lib/cmake/ONNX)
file(WRITE ${PROJECT_BINARY_DIR}/ONNXConfig.cmake [[
find_package(protobuf CONFIG REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/ONNXTargets.cmake)
]])
install(FILES ${PROJECT_BINARY_DIR}/ONNXConfig.cmake DESTINATION lib/cmake/ONNX)
