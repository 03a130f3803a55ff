# The compiler for Arm that runs on x86-64. `make ARCH=aarch64` installs it into .env/aarch64-cross.
channels: [conda-forge]
dependencies:
  - gxx_linux-aarch64=14.3
  - sysroot_linux-aarch64=2.28
  - libprotobuf=6.33.5  # for protoc, which must match the library of libraries.yml
  - python=3.11  # its pip fetches ONNX's sources
  - pip
