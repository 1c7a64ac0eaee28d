name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # There is no CUDA toolkit here, so this builds and tests the CPU back end alone.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: debian:12
      options: --init --shm-size 1g
    env:
      CCACHE_DIR: /var/cache/ccache
      CCACHE_MAXSIZE: 1G
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git zstd
      - uses: actions/checkout@v4
      - name: Let git use a checkout that another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: /var/cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: ./test

  # There is no GPU either, so the CUDA back end and its tests are compiled and linked, but not run.
  cuda:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container: docker.io/nvidia/cuda:12.8.1-cudnn-devel-ubuntu24.04
    env:
      CCACHE_DIR: /var/cache/ccache
      CCACHE_MAXSIZE: 1G
    steps:
      - name: Install ccache, and what the actions need
        run: >
          apt-get update &&
          apt-get install -y --no-install-recommends ca-certificates ccache git zstd
      - uses: actions/checkout@v4
      - name: Let git use a checkout that another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: /var/cache/ccache
          key: cuda-ccache-${{ github.sha }}
          restore-keys: cuda-ccache-
      - run: scripts/install-packages build gtest
      - run: scripts/build -DSACCADE_CUDA=ON -DSACCADE_TESTS=ON saccade gpu_tests
