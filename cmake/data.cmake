# The readers of data sets, and their libraries.
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Iconv REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
burnish_layer(data UNITY USES core LINKS ZLIB::ZLIB nlohmann_json::nlohmann_json Iconv::Iconv JPEG::JPEG PNG::PNG
                                         Threads::Threads ${CMAKE_DL_LIBS})

# Many systems ship these without a CMake package, and libzip's insists on its command-line tools.
function(burnish_data_library name header)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  target_link_libraries(burnish_data PRIVATE ${${name}_LIBRARY})
  target_include_directories(burnish_data SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
endfunction()
burnish_data_library(zip zip.h)
burnish_data_library(utf8proc utf8proc.h)
burnish_data_library(onig oniguruma.h)
burnish_data_library(exif libexif/exif-data.h)
burnish_data_library(tiff tiffio.h)
burnish_data_library(webp webp/decode.h)
burnish_data_library(webpdemux webp/demux.h)
# These two are under the LGPL, so they must stay shared libraries.
burnish_data_library(sndfile sndfile.h)
burnish_data_library(soxr soxr.h)

find_package(pugixml REQUIRED)
find_package(yaml-cpp REQUIRED)
target_link_libraries(burnish_data PRIVATE pugixml::pugixml yaml-cpp::yaml-cpp)

# These run at every step.
set_property(SOURCE data/boxes/scene.cpp data/image/pixels.cpp data/image/resize.cpp data/audio/spectrum.cpp
             PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
