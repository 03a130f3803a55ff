# burnish_layer(FOLDER [HOT] [USES layer...] [LINKS library...]) makes burnish_FOLDER from the sources in src/FOLDER.
#
# src/ is on no include path. Each layer exports a folder that holds one link, to its own sources, so a file that
# includes a layer which it does not use fails to compile.
function(burnish_layer name)
  cmake_parse_arguments(layer "HOT" "" "USES;LINKS" ${ARGN})
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  set(exported ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${exported})
  file(CREATE_LINK ${folder} ${exported}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(TRANSFORM layer_USES PREPEND burnish_)

  add_library(burnish_${name} STATIC ${sources})
  target_include_directories(burnish_${name} PUBLIC ${exported} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(burnish_${name} PUBLIC ${layer_USES} fmt::fmt PRIVATE ${layer_LINKS})
  if(layer_HOT)
    target_compile_options(burnish_${name} PRIVATE $<$<CONFIG:Release>:-O2 -fvect-cost-model=dynamic>)
  endif()
endfunction()
