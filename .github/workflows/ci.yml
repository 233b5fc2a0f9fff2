name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:
  schedule:
    - cron: '17 3 * * *'
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --security-opt seccomp=unconfined  # the sanitisers need setarch -R
    env:
      CCACHE_DIR: /ccache
      CCACHE_MAXSIZE: 1G
      # Every night, on request, and for a release's tag.
      FULL: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' || github.ref_type == 'tag' }}
    steps:
      - name: Install what the actions need
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git zstd
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Install CUDA's headers and NVRTC, without which that backend is left out
        run: |
          micromamba create -q -y -p /opt/cuda-13 -c conda-forge cuda-version=13.0 cuda-nvrtc-dev cuda-cudart-dev
          ln -s /opt/cuda-13/targets/x86_64-linux /usr/local/cuda
          echo /usr/local/cuda/lib >/etc/ld.so.conf.d/cuda.conf && ldconfig
          test -e /usr/local/cuda/include/cuda.h
      - uses: actions/cache/restore@v4
        with:
          path: /ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: .ci/run
        if: env.FULL != 'true'
        timeout-minutes: 45
      - run: ./dev check
        if: env.FULL == 'true'
        timeout-minutes: 240
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: /ccache
          key: ccache-${{ github.sha }}
