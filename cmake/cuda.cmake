target_link_libraries(burnish_core PRIVATE ${CMAKE_DL_LIBS})

# The module, which the library loads only when a GPU is asked for. It needs NVIDIA's headers, and links nothing of theirs.
set(toolkits ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
find_path(BURNISH_CUDA_INCLUDE_DIR cublasLt.h HINTS ${toolkits} PATH_SUFFIXES include)
find_path(BURNISH_CUDNN_INCLUDE_DIR cudnn.h HINTS ${BURNISH_CUDA_INCLUDE_DIR})
find_path(BURNISH_NCCL_INCLUDE_DIR nccl.h HINTS ${BURNISH_CUDA_INCLUDE_DIR})
if(NOT BURNISH_CUDA_INCLUDE_DIR OR NOT BURNISH_CUDNN_INCLUDE_DIR OR NOT BURNISH_NCCL_INCLUDE_DIR)
  message(STATUS "The CUDA toolkit, cuDNN or NCCL was not found, so the CUDA module is left out")
  return()
endif()

add_library(nvidia_headers INTERFACE)
target_include_directories(nvidia_headers SYSTEM INTERFACE ${BURNISH_CUDA_INCLUDE_DIR})
# These two may be in /usr/include, which must not come before the compiler's own headers.
target_compile_options(nvidia_headers INTERFACE -idirafter${BURNISH_CUDNN_INCLUDE_DIR} -idirafter${BURNISH_NCCL_INCLUDE_DIR})
cmake_path(REPLACE_FILENAME BURNISH_CUDA_INCLUDE_DIR lib64 OUTPUT_VARIABLE toolkit_libraries)
target_compile_definitions(nvidia_headers INTERFACE BURNISH_TOOLKIT_LIBRARIES="${toolkit_libraries}")

burnish_layer(cuda UNITY SHARED USES core LINKS nvidia_headers ${CMAKE_DL_LIBS})
target_include_directories(burnish_cuda PRIVATE ${PROJECT_BINARY_DIR}/layers/backend)  # for services.h
target_link_options(burnish_cuda PRIVATE LINKER:--no-undefined)
add_dependencies(burnish_api burnish_cuda)
