# Python for the tests on Arm. The oracles and the peers come from PyPI, through requirements.txt here and one folder up.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
