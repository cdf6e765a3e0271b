# The programs that tests and benchmarks judge weigh against.
channels: [conda-forge]
dependencies:
  - llama.cpp=9222=cpu*
  - python=3.12
  - pytorch-cpu=2.13
  - transformers=5.17
  - sentencepiece
  - protobuf
  - pytest
