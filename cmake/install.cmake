# What `cmake --install` gives: the components runtime, development and completion. scripts/bundle.py does the bundling.
include(CMakePackageConfigHelpers)

set(modules)
foreach(module burnish_arrow burnish_cuda burnish_http burnish_mpi)
  if(TARGET ${module})
    list(APPEND modules ${module})
  endif()
endforeach()
add_custom_target(shipped)
add_dependencies(shipped burnish_cli assay)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET burnish_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_target_properties(burnish_api burnish_cli assay ${modules} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(burnish_api PROPERTIES EXPORT_NAME burnish)
target_compile_features(burnish_api INTERFACE cxx_std_20)

install(TARGETS burnish_api EXPORT burnish LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS burnish_cli ${modules} COMPONENT runtime)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/licenses/burnish COMPONENT runtime)
install(DIRECTORY include/burnish TYPE INCLUDE COMPONENT development PATTERN detail EXCLUDE)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/burnish)
write_basic_package_version_file(${generated}/burnishConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT burnish NAMESPACE burnish:: FILE burnishConfig.cmake DESTINATION ${package} COMPONENT development)
install(FILES ${generated}/burnishConfigVersion.cmake DESTINATION ${package} COMPONENT development)

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/burnish.pc.in ${generated}/burnish.pc @ONLY)
install(FILES ${generated}/burnish.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

# Each program writes its own completion scripts, so it must be able to run here.
function(install_completion target shell folder file)
  set(script ${generated}/${shell}/${file})
  file(MAKE_DIRECTORY ${generated}/${shell})
  list(TRANSFORM CMAKE_CROSSCOMPILING_EMULATOR REPLACE ".+" "[[\\0]]" OUTPUT_VARIABLE emulator)
  list(JOIN emulator " " emulator)
  install(CODE "execute_process(COMMAND ${emulator} [[$<TARGET_FILE:${target}>]] completion ${shell}
                                OUTPUT_FILE [[${script}]] COMMAND_ERROR_IS_FATAL ANY)" COMPONENT completion)
  install(FILES ${script} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder} COMPONENT completion)
endfunction()

function(install_completions target name)
  install_completion(${target} bash bash-completion/completions ${name})
  install_completion(${target} zsh zsh/site-functions _${name})
  install_completion(${target} fish fish/vendor_completions.d ${name}.fish)
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  install_completions(burnish_cli burnish)
  install_completions(assay assay)
endif()
