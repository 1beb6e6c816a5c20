name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  architectures:
    name: Kernels for every architecture of CUDA ${{ matrix.cuda }}
    runs-on: ubuntu-24.04
    container: gcc:16
    strategy:
      fail-fast: false
      matrix:
        cuda: [12, 13]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/probe cuda${{ matrix.cuda }}
        env:
          ALL_ARCHITECTURES: "1"

  probe-linux:
    runs-on: ubuntu-24.04
    container: gcc:16
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/probe workflow unit loader example

  probe-windows:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m unittest --verbose
        working-directory: subprojects/cuda-probe

  tests:
    runs-on: ubuntu-24.04
    container: gcc:16
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test

  # Set the repository variable GPU_RUNNER to the label of a runner that has a GPU, a toolkit and GCC 16. Pull requests
  # are left out, because they would run anyone's code on it.
  gpu:
    if: vars.GPU_RUNNER != '' && github.event_name != 'pull_request'
    runs-on: ${{ vars.GPU_RUNNER }}
    steps:
      - uses: actions/checkout@v4
      - run: nvidia-smi && python3 subprojects/cuda-probe/probe.py --cuda=enabled --cudnn=enabled
      - run: scripts/test
