file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE burnish Threads::Threads)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

# fine_tune.c is left to the tests, which compile it as a user would: the build needs no C compiler.

find_package(ONNX REQUIRED)
find_package(ZLIB REQUIRED)
target_link_libraries(prepare_demo PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf ZLIB::ZLIB)
