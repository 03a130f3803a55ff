burnish_tests(cuda burnish_runtime)
target_link_libraries(api_tests PRIVATE ${CMAKE_DL_LIBS})  # for support/gpu.h

# Stands in for NVIDIA's driver and libraries where there is no GPU. It is never installed.
if(TARGET burnish_cuda)
  file(GLOB simulator CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/simulator/*.cpp)
  add_library(simulated_gpu MODULE ${simulator})
  set_target_properties(simulated_gpu PROPERTIES CXX_VISIBILITY_PRESET default)
  target_compile_definitions(simulated_gpu PRIVATE BURNISH_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
                                                   BURNISH_SIMULATOR_FOLDER="${CMAKE_CURRENT_LIST_DIR}/simulator")
  target_link_libraries(simulated_gpu PRIVATE nvidia_headers ${CMAKE_DL_LIBS})
  target_link_options(simulated_gpu PRIVATE LINKER:--no-undefined,-Bsymbolic)
  add_dependencies(cuda_tests burnish_cuda simulated_gpu)
  add_dependencies(api_tests simulated_gpu)

  # The kernels whose threads work together, on wavefronts as wide as AMD's.
  add_test(NAME cuda_tests_on_64_lanes
           COMMAND cuda_tests --gtest_filter=*Reductions*:*Softmax*:*Rankings*:*Gathers*:*Transposes*:*Shuffle*:*Blocked*:*CtcAnd*)
  set_tests_properties(cuda_tests_on_64_lanes PROPERTIES ENVIRONMENT BURNISH_SIMULATOR_LANES=64)
endif()
