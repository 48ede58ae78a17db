# actionlint accepts this file, but it has not been run on GitHub.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, command: scripts/test.sh }
          - { os: macos-latest, command: scripts/test.sh quick }
          - { os: windows-latest, command: scripts\test.cmd quick }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      PYTHON: python
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: ${{ matrix.command }}
