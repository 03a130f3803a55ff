find_package(GTest REQUIRED)

# burnish_tests(FOLDER library...) makes one GoogleTest program from the sources in tests/FOLDER.
function(burnish_tests name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${name}_tests PRIVATE -O0)
  burnish_unity(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name}_tests COMMAND ${name}_tests)
endfunction()

find_package(hwy REQUIRED)
burnish_tests(core burnish_core)
burnish_tests(autodiff burnish_runtime)
burnish_tests(backend burnish_runtime hwy::hwy)
burnish_tests(compile burnish_runtime)
burnish_tests(runtime burnish_runtime)
burnish_tests(data burnish_feed)

# Prints the importer's registry, from which onnx/operator_table.py writes docs/operators.md.
add_executable(list_operators onnx/list_operators.cpp)
target_link_libraries(list_operators PRIVATE burnish_onnx)
set_target_properties(list_operators PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

find_package(ONNX REQUIRED)
find_package(ZLIB REQUIRED)
add_library(text_models STATIC support/text_models.cpp)
target_include_directories(text_models PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(text_models PRIVATE -O0)
target_link_libraries(text_models PRIVATE ONNX::onnx protobuf::libprotobuf)

burnish_tests(train burnish_run text_models)
burnish_tests(threads burnish text_models Threads::Threads)
burnish_tests(memory burnish text_models)
burnish_tests(api burnish ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf Threads::Threads)

# Applies the public layers for api/test_layers.py, which compares them with PyTorch's.
add_executable(layer_driver api/driver/layer_driver.cpp)
target_compile_options(layer_driver PRIVATE -O0)
target_link_libraries(layer_driver PRIVATE burnish)
set_target_properties(layer_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# A folder whose tests need more than one line declares them itself.
file(GLOB declarations CONFIGURE_DEPENDS */tests.cmake)
foreach(declaration ${declarations})
  include(${declaration})
endforeach()
