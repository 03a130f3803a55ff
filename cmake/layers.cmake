# burnish_layer(FOLDER [HOT] [SHARED|PROGRAM] [USES layer...] [LINKS library...]) makes burnish_FOLDER from the sources
# in src/FOLDER: a static library, unless told. A shared one passes on only the public headers.
#
# src/ is on no include path. Each layer exports a folder that holds one link, to its own sources, so a file that
# includes a layer which it does not use fails to compile.
function(burnish_layer name)
  cmake_parse_arguments(layer "HOT;SHARED;PROGRAM" "" "USES;LINKS" ${ARGN})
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
  if(layer_HOT)
    target_compile_options(burnish_${name} PRIVATE $<$<CONFIG:Release>:-O2 -fvect-cost-model=dynamic>)
  endif()
endfunction()
