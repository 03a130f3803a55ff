# Instruments the whole tree with BURNISH_SANITIZERS. The `sanitize` presets include this file; no other build does.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "The sanitizer builds need Clang: see docs/limits.md")
endif()

# Protobuf lays its messages out differently when Abseil sees a sanitizer, but its library was built without one.
file(CONFIGURE OUTPUT unseen_by_abseil.h CONTENT [[
#include <absl/base/config.h>
#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
]])
find_path(ABSEIL_INCLUDE_DIR absl/base/config.h REQUIRED)
include_directories(SYSTEM ${ABSEIL_INCLUDE_DIR})

add_compile_definitions(NDEBUG _GLIBCXX_ASSERTIONS)
add_compile_options(-include${PROJECT_BINARY_DIR}/unseen_by_abseil.h -gline-tables-only -fno-omit-frame-pointer
                    -fsanitize=${BURNISH_SANITIZERS})
# The shared runtime is the one that Python can preload.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET runtime PARENT_PATH runtimes)
add_link_options(-fsanitize=${BURNISH_SANITIZERS} -shared-libsan LINKER:-rpath,${runtimes})
# The compiler has an environment of its own, so its linker must be told where the libraries are.
add_link_options(LINKER:-rpath-link,${ABSEIL_INCLUDE_DIR}/../lib)

if(NOT BURNISH_SANITIZERS MATCHES address)
  return()
endif()
set(BURNISH_LIBFUZZER ON)

# Instrumented code takes long to optimise, so only the loops over data are. Only what parses guides the fuzzers.
function(burnish_choose_instrumentation)
  foreach(target burnish_core burnish_backend)
    target_compile_options(${target} PRIVATE -O1)
  endforeach()
  foreach(target burnish_data burnish_checkpoint burnish_onnx burnish_model burnish_tasks burnish_run assay_results assay_runner)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  # Checks of the stack and of pointers keep each vector of an unrolled loop in memory, and a file then takes ten minutes
  # to compile. Every access to a tensor is still checked, and so is the arithmetic.
  file(GLOB vector_loops ${PROJECT_SOURCE_DIR}/src/backend/cpu/simd/*.cpp)
  set_property(SOURCE ${vector_loops} TARGET_DIRECTORY burnish_backend APPEND PROPERTY COMPILE_OPTIONS
               -g0 -DHWY_IS_DEBUG_BUILD=0 -U_GLIBCXX_ASSERTIONS -fno-sanitize-address-use-after-scope -mllvm=-asan-stack=0
               -fno-sanitize=null,alignment,object-size,pointer-overflow,nonnull-attribute,bool,enum,array-bounds)
endfunction()
cmake_language(DEFER CALL burnish_choose_instrumentation)
