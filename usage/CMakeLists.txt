# How both programs read their command lines: help, mistakes, completion and colour. It knows nothing of either.
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_library(usage STATIC src/colour.cpp src/completion.cpp src/help.cpp src/program.cpp src/spelling.cpp)
target_include_directories(usage PUBLIC include)
target_link_libraries(usage PRIVATE CLI11::CLI11 fmt::fmt)
target_compile_features(usage PUBLIC cxx_std_20)
set_target_properties(usage PROPERTIES UNITY_BUILD ON)
# It takes no time to run, and long to optimise.
target_compile_options(usage PRIVATE -O0)
