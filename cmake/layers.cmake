set(BURNISH_UNITY_SIZE 12 CACHE STRING "The most files that a unity build compiles as one unit")

# burnish_unity(TARGET) compiles the sources of each of the target's folders in a few even units, since most of a small
# file's time goes to its headers. So the private names in a folder must differ from file to file. A file with options of
# its own, or with SKIP_UNITY_BUILD_INCLUSION, is still compiled alone.
function(burnish_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes an included source file for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  set(folders)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(APPEND folders ${folder})
    list(APPEND in_${folder} ${source})
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder ${folders})
    list(LENGTH in_${folder} count)
    math(EXPR units "(${count} + ${BURNISH_UNITY_SIZE} - 1) / ${BURNISH_UNITY_SIZE}")
    set(position 0)
    foreach(source ${in_${folder}})
      math(EXPR unit "${position} * ${units} / ${count}")
      math(EXPR position "${position} + 1")
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${folder}_${unit})
    endforeach()
  endforeach()
endfunction()

# burnish_layer(FOLDER [HOT] [UNITY] [SHARED|PROGRAM] [USES layer...] [LINKS library...]) makes burnish_FOLDER from the
# sources in src/FOLDER: a static library, unless told. A shared one passes on only the public headers.
#
# src/ is on no include path. Each layer exports a folder that holds one link, to its own sources, so a file that
# includes a layer which it does not use fails to compile.
function(burnish_layer name)
  cmake_parse_arguments(layer "HOT;UNITY;SHARED;PROGRAM" "" "USES;LINKS" ${ARGN})
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  set(exported ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${exported})
  file(CREATE_LINK ${folder} ${exported}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(TRANSFORM layer_USES PREPEND burnish_)

  set(scope PRIVATE)
  if(layer_PROGRAM)
    add_executable(burnish_${name} ${sources})
  elseif(layer_SHARED)
    add_library(burnish_${name} SHARED ${sources})
  else()
    add_library(burnish_${name} STATIC ${sources})
    set(scope PUBLIC)
  endif()
  target_include_directories(burnish_${name} ${scope} ${exported}
                             PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(burnish_${name} ${scope} ${layer_USES} fmt::fmt PRIVATE ${layer_LINKS})
  if(layer_UNITY)
    burnish_unity(burnish_${name})
  endif()
  if(layer_HOT)
    target_compile_options(burnish_${name} PRIVATE $<$<CONFIG:Release>:-O2 -fvect-cost-model=dynamic>)
  endif()
endfunction()
