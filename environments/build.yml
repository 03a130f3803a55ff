# The compiler and the libraries. `make` installs these into .env/build.
channels: [conda-forge]
dependencies:
  - gxx=14.4
  - gxx_linux-64=14.4
  - sysroot_linux-64=2.28  # with a newer one the programs would need glibc 2.34
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - libhwy=1.4
  - libonnx=1.22
  - libprotobuf=7.35
  - zlib=1.3
  - libzip=1.12
  - nlohmann_json=3.12
  - cli11=2.7
  - tomlplusplus=3.3
  - fmt=12.2
  - libjpeg-turbo=3.2
  - libpng=1.6
  - libwebp-base=1.6
  - libtiff=4.7
  - libexif=0.6
  - libutf8proc=2.11
  - oniguruma=6.9
  - re2=2025.11
  - libcrc32c=1.1
  - snappy=1.2
  - yaml-cpp=0.8
  - libsndfile=1.2
  - soxr=0.1
  - libcurl=8.21
  - libparquet=25.0  # optional: for the module that reads Parquet and Arrow
  - openmpi=5.0  # optional: the MPI module is built where it is found
  # assay
  - pugixml=1.15
  - libsqlite=3.54.*=*_10*  # builds from 100 up lack ICU, which would double the install
  - cpp-httplib=0.43
  - libiconv=1.18
  - utfcpp=4.09
  # tests, benchmarks and linters
  - onednn=3.13.*=omp*
  - gtest=1.17
  - gmock=1.17
  - catch2=3.16
  - doctest=2.5
  - clang-tools=22.1
  - clang-22=22.1  # clang-tidy's built-in headers
