# Answers the requests of data/data_support.py, whose tests compare the answers with Pillow's and Hugging Face's.
find_package(nlohmann_json REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/driver/*.cpp)
add_executable(data_driver ${sources})
target_compile_options(data_driver PRIVATE -O0)
target_link_libraries(data_driver PRIVATE burnish_feed nlohmann_json::nlohmann_json)
set_target_properties(data_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
