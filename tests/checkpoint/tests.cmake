burnish_tests(checkpoint burnish)
target_compile_definitions(checkpoint_tests PRIVATE SHARED_FOLDER="${PROJECT_SOURCE_DIR}/../shared")
