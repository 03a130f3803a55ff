# Every build replays the inputs that are kept. A build with libFuzzer also makes the fuzzer.
add_compile_options(-O0)
add_library(assay_fuzz_target STATIC target.cpp)
target_link_libraries(assay_fuzz_target PUBLIC assay_runner)

add_executable(assay_replay_tests replay_test.cpp)
target_compile_definitions(assay_replay_tests PRIVATE ASSAY_FUZZ_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs")
target_link_libraries(assay_replay_tests PRIVATE assay_fuzz_target GTest::gtest_main)
add_test(NAME assay_replay_tests COMMAND assay_replay_tests)

add_library(assay_fuzz_entry OBJECT EXCLUDE_FROM_ALL entry.cpp)
if(BURNISH_LIBFUZZER)
  add_executable(fuzz_assay EXCLUDE_FROM_ALL)
  target_link_libraries(fuzz_assay PRIVATE assay_fuzz_entry assay_fuzz_target)
  target_link_options(fuzz_assay PRIVATE -fsanitize=fuzzer -static-libsan)
endif()
