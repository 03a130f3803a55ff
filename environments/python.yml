# Python, the oracles and the peers: for tests, benchmarks and linting. The programs never need it.
# It stays apart from build.yml, so that building needs none of it.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pytorch=2.13.*=cpu_mkl*
  - torchvision=0.28.*=cpu*
  - transformers=5.17
  - tokenizers=0.23
  - safetensors=0.8
  - pillow=12.3
  - onnx=1.22
  - onnxruntime=1.26.*=*cpu
  - scipy=1.17
  - scikit-learn=1.9
  - skl2onnx=1.20
  - pandas=3.0
  - pyarrow=25.0
  - pycocotools=2.0
  - pysoundfile=0.14
  - nanobind=2.12
  - pytest=9.1
  - pytest-xdist=3.8
  - selenium=4.51
  - ruff=0.16
  - mypy=2.3
  - pip
