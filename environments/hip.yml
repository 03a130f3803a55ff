# hipRTC, AMD's run-time compiler, which needs no GPU. Only `make test-hip` installs it.
channels: [conda-forge]
dependencies:
  - hip-runtime-amd=6.3
