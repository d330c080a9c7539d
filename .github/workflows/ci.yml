name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # As root, so that the tests with network namespaces and mounts run too.
      - run: sudo env "PATH=$PATH" CI=true bash .ci/run

  platforms:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest, macos-15-intel]
    steps:
      - run: git config --global core.autocrlf false # Fixtures are compared byte for byte.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # Some tests run an earlier release.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python .ci/dev.py demo
      - run: python .ci/dev.py test tests/system/test_platforms.py
      # The whole suite has not yet passed on these systems, so it only reports.
      - run: python .ci/dev.py test
        continue-on-error: true

  wheels:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python .ci/dev.py wheels
