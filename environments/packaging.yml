# What makes the archive and the wheel. `make` puts PYTHON_VERSION in place of the version here: a wheel's bindings are
# compiled against this Python's headers, which the user's own may lack.
channels: [conda-forge]
dependencies:
  - python=3.11
  - nanobind=2.12
  - hatchling=1.32
  - patchelf=0.19
  - pyelftools=0.32
