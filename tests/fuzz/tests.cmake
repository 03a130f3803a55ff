# Every build replays what the fuzzers have found. A build with libFuzzer also makes fuzz_NAME from targets/NAME.cpp.
set(folder ${CMAKE_CURRENT_LIST_DIR})
file(GLOB targets CONFIGURE_DEPENDS ${folder}/targets/*.cpp)
add_library(fuzz_targets STATIC ${targets} ${folder}/support/files.cpp ${folder}/support/tables.cpp
                                ${PROJECT_SOURCE_DIR}/src/cli/config_file.cpp)
target_include_directories(fuzz_targets PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} PRIVATE ${PROJECT_BINARY_DIR}/layers/cli)
target_compile_options(fuzz_targets PRIVATE -O0)
target_link_libraries(fuzz_targets PUBLIC burnish_train PRIVATE text_models ZLIB::ZLIB)

burnish_tests(fuzz fuzz_targets)
target_compile_definitions(fuzz_tests PRIVATE FINDINGS_FOLDER="${folder}/findings")

add_library(fuzz_guards OBJECT EXCLUDE_FROM_ALL ${folder}/libfuzzer/guards.cpp)
add_library(fuzz_onnx_mutator OBJECT EXCLUDE_FROM_ALL ${folder}/libfuzzer/onnx_mutator.cpp)
target_link_libraries(fuzz_onnx_mutator PRIVATE burnish_onnx ONNX::onnx protobuf::libprotobuf)
if(NOT BURNISH_LIBFUZZER)
  # So that the linter knows how to compile it.
  add_library(fuzz_entry OBJECT EXCLUDE_FROM_ALL ${folder}/libfuzzer/entry.cpp)
  target_compile_definitions(fuzz_entry PRIVATE FUZZ_TARGET=onnx)
  target_include_directories(fuzz_entry PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  return()
endif()

set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/cli/config_file.cpp PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
add_custom_target(fuzzers DEPENDS fuzz_assay)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${folder}/libfuzzer/entry.cpp)
  target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=${name})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_targets fuzz_guards)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -static-libsan LINKER:--wrap=mmap,--wrap=getrlimit)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
target_link_libraries(fuzz_onnx PRIVATE fuzz_onnx_mutator)
