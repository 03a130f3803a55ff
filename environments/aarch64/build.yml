# The tools for a build on Arm itself. `make` installs these and build.txt into .env/build.
channels: [conda-forge]
dependencies:
  - gxx_linux-aarch64>=13.4,<15
  - sysroot_linux-aarch64=2.28
  - libprotobuf=6.33.5  # for protoc, which must match the library of libraries.yml
  - python=3.11
  - pip
