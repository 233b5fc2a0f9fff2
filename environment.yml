# All that `./dev run` and `./dev test` need, for a machine with no root or no apt. `./dev` makes it with micromamba.
name: isokern
channels: [conda-forge, nodefaults]
dependencies:
  # To build
  - gcc=14
  - gxx=14
  - cmake
  - ninja
  - pkg-config
  - ccache
  - fmt
  - nlohmann_json
  - cli11
  - benchmark
  - libzip
  - openmpi
  # The backends. NVRTC 12 serves the drivers of both CUDA 12 and 13.
  - libllvm19
  - cuda-version=12
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - opencl-headers
  - spirv-tools
  - ocl-icd
  - ocl-icd-system
  - pocl-cpu
  # To test
  - catch2
  - mpfr
  - fftw
  - dlpack
  - python
  - numpy
  - scipy
  - nanobind
