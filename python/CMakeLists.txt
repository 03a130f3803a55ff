# Makes an importable package in python/ of the build folder.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/burnish)
file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(burnish_python NB_SUPPRESS_WARNINGS ${bindings})
target_link_libraries(burnish_python PRIVATE burnish fmt::fmt)
set_target_properties(burnish_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/burnish burnish/*.py*)
file(MAKE_DIRECTORY ${package})
foreach(source ${sources} py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/burnish/${source} ${package}/${source} SYMBOLIC)
endforeach()

# Only the wheel asks for this component, with site-packages as the prefix.
install(TARGETS burnish_python DESTINATION burnish COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY burnish DESTINATION . COMPONENT python EXCLUDE_FROM_ALL PATTERN __pycache__ EXCLUDE)
install(FILES _burnish_programs.py DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
