# The libraries for Arm, whether the build runs there or on x86-64. scripts/arm-libraries installs them into .env/aarch64,
# adds ONNX and the header-only libraries, and builds the marked ones if the channel lacks them.
channels: [conda-forge]
dependencies:
  - libstdcxx=15.2
  - libhwy=1.3
  - libprotobuf=6.33.5
  - zlib=1.3
  - nlohmann_json=3.12
  - fmt=12.1
  - libjpeg-turbo=3.2
  - libpng=1.6
  - libwebp-base=1.6
  - libtiff=4.7
  - libutf8proc=2.11
  - re2=2025.11
  - libcrc32c=1.1
  - snappy=1.2
  - yaml-cpp=0.8
  - libcurl=8.18
  - libparquet=23.0  # optional: for the module that reads Parquet and Arrow
  - libsqlite=3.52.*=*_0  # the build that lacks ICU
  - libiconv=1.18
  - libzip=1  # or from source
  - libexif=0.6  # or from source
  - oniguruma=6.9  # or from source
  - libsndfile=1.2  # or from source
  - soxr=0.1  # or from source
  - pugixml=1  # or from source
  - gtest=1  # or from source
  - gmock=1  # or from source
