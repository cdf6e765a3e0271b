# Builds weigh without root:
#   conda env create --file environment.yml && conda activate weigh && pip install .
name: weigh
channels: [conda-forge]
dependencies:
  - cxx-compiler
  # For libcsv, which conda-forge lacks and cmake/Libcsv.cmake fetches.
  - c-compiler
  - cmake >=3.25
  - ninja
  - pkg-config
  - cli11
  - cpp-httplib
  - fmt
  - jsoncpp
  - libcurl
  - libhwy
  - minizip
  - openblas
  - openssl
  - re2
  - simdjson
  - xxhash
  - yaml-cpp
  - tbb-devel
  - zlib
  - python >=3.11
  - pip
  - numpy
  # For eval, pick and calibration. conda takes the CUDA or Metal build where the machine can run it.
  - llama.cpp =9222
