burnish_layer(distributed HOT USES core LINKS Threads::Threads ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Linux>:rt>)
burnish_layer(model UNITY USES runtime autodiff ops onnx data checkpoint LINKS nlohmann_json::nlohmann_json)
burnish_layer(feed UNITY USES model)
set_property(SOURCE feed/dense_feed.cpp PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)  # it runs at every step
burnish_layer(tasks UNITY USES feed distributed LINKS nlohmann_json::nlohmann_json)
# GCC is wrong about the variant in an Answer that is moved.
target_compile_options(burnish_tasks PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
burnish_layer(train UNITY USES tasks)
find_package(tomlplusplus REQUIRED)
burnish_layer(run UNITY USES train LINKS nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
