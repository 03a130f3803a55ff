# llvm-mca, whose older releases have no true model of the Neoverse N1. Only the tests of the Arm build install it.
channels: [conda-forge]
dependencies:
  - llvm-tools=22.1
