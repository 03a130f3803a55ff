# Builds for 64-bit Arm, there or on x86-64, with the compiler and the libraries that `make` puts in .env/.
get_filename_component(environments ${CMAKE_CURRENT_LIST_DIR}/../../.env REALPATH)
set(arm_libraries ${environments}/aarch64)
if(CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(arm_compiler ${environments}/build)
else()
  set(arm_compiler ${environments}/aarch64-cross)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR aarch64)
  find_program(QEMU qemu-aarch64)
  if(QEMU)
    set(CMAKE_CROSSCOMPILING_EMULATOR ${QEMU} -L ${arm_compiler}/aarch64-conda-linux-gnu/sysroot)
  endif()
endif()
set(CMAKE_C_COMPILER ${arm_compiler}/bin/aarch64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${arm_compiler}/bin/aarch64-conda-linux-gnu-g++)

# The machine's own libraries are for another processor, or for a newer glibc.
set(CMAKE_PREFIX_PATH ${arm_libraries})
list(APPEND CMAKE_FIND_ROOT_PATH ${arm_libraries} ${arm_compiler}/aarch64-conda-linux-gnu/sysroot)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
if(NOT CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
  set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
endif()
# libiconv's header hides glibc's, which CMake's own check would find.
set(Iconv_IS_BUILT_IN FALSE CACHE BOOL "")

# The libraries need a newer C++ runtime than the compiler's, and have it beside them. Pages may be as large as 64 KB.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-L${arm_libraries}/lib -Wl,-rpath,${arm_libraries}/lib")
  string(APPEND CMAKE_${kind}_LINKER_FLAGS_INIT " -Wl,-rpath-link,${arm_libraries}/lib,-z,max-page-size=65536")
endforeach()
