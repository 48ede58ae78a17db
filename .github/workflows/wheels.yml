# actionlint accepts this file, but it has not been run on GitHub.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: scripts/wheels.sh dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: dist/*.whl

  try:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, tag: manylinux_2_28_x86_64 }
          - { os: ubuntu-24.04-arm, tag: manylinux_2_28_aarch64 }
          - { os: macos-latest, tag: macosx_11_0_arm64 }
          - { os: macos-15-intel, tag: macosx_11_0_x86_64 }
          - { os: windows-latest, tag: win_amd64 }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.x"
      - uses: actions/download-artifact@v4
        with:
          name: wheels
          path: dist
      - run: python -m pip install pytest dist/*-${{ matrix.tag }}.whl
      # -P keeps the source folder off the path, so that the wheel is what runs.
      - run: python -P -c "from elmsign.engines.native import chosen; assert chosen() != 'blas'"
      - run: python -P -m pytest tests/engines/test_{integer,fields_kernel}.py -k "not sanitizers"
