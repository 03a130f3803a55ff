# The module that opens Parquet and Arrow files. The library loads it only for those, since Arrow's are large.
find_library(arrow_LIBRARY arrow)
find_library(parquet_LIBRARY parquet)
find_path(parquet_INCLUDE_DIR parquet/arrow/reader.h)
if(arrow_LIBRARY AND parquet_LIBRARY AND parquet_INCLUDE_DIR)
  burnish_layer(arrow SHARED LINKS ${parquet_LIBRARY} ${arrow_LIBRARY})
  # This layer's own folder has the name of Arrow's, so it is left off the include path.
  set_property(TARGET burnish_arrow PROPERTY INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/layers/data)
  target_include_directories(burnish_arrow SYSTEM PRIVATE ${parquet_INCLUDE_DIR})
  target_link_options(burnish_arrow PRIVATE LINKER:--no-undefined)
  add_dependencies(burnish_api burnish_arrow)
else()
  message(STATUS "Arrow's libparquet was not found, so Parquet and Arrow files are not read")
endif()
