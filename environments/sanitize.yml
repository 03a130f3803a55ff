# Clang and its sanitizers, for `make sanitize` and `make fuzz`.
channels: [conda-forge]
dependencies:
  - clangxx=22.1
  - compiler-rt=22.1
  - llvm-tools=22.1
  - gxx_linux-64=14.4
  - sysroot_linux-64=2.28
