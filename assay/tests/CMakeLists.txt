find_package(GTest REQUIRED)

add_executable(assay_tests history_test.cpp import_test.cpp kernel_trace_test.cpp support_test.cpp)
target_compile_definitions(assay_tests PRIVATE ASSAY_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_compile_options(assay_tests PRIVATE -O0)
target_link_libraries(assay_tests PRIVATE assay_runner GTest::gtest_main)
add_test(NAME assay_tests COMMAND assay_tests)
add_subdirectory(fuzz)

# Programs for the end-to-end tests to run. They fail on purpose, so CTest does not know them.
function(assay_sample name library)
  add_executable(assay_sample_${name} samples/${name}.cpp)
  target_compile_options(assay_sample_${name} PRIVATE -O0)
  target_link_libraries(assay_sample_${name} PRIVATE ${library})
  set_target_properties(assay_sample_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/assay-samples)
endfunction()

assay_sample(traps GTest::gtest)
assay_sample(kernels GTest::gtest_main)
assay_sample(trivial GTest::gtest)
find_package(Catch2 3 QUIET)
if(Catch2_FOUND)
  assay_sample(catch2 Catch2::Catch2WithMain)
endif()
find_package(doctest QUIET)
if(doctest_FOUND)
  assay_sample(doctest doctest::doctest)
endif()
