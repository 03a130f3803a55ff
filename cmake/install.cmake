# What `cmake --install` gives, in two components: runtime and development. It bundles nothing; scripts/bundle.py does.
include(CMakePackageConfigHelpers)

set(modules)
foreach(module burnish_cuda burnish_mpi)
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
