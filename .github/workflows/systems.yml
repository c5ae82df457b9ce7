# The CPU backend on each system. `.ci/run` is the whole check, with wgpu and diffusion, on Linux.
name: systems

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
        system: [ubuntu-latest, ubuntu-24.04-arm, windows-latest, macos-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      TENSOR_RENDER_REQUIRE: cpu
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install . pytest pytest-xdist scipy
      - run: tensor-render devices
      - run: tensor-render run samples/aurora.toml
      # The other folders lean on POSIX: signals, modes, links and resource limits.
      - run: >-
          pytest -n auto -q -k 'not wgpu and not untranslated'
          tests/test_samples.py tests/backends tests/fills tests/ops tests/scene tests/shaders
          tests/images/test_fast_exr.py tests/images/test_fast_png.py

  oldest:
    name: The oldest dependencies that pyproject.toml allows
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      TENSOR_RENDER_REQUIRE: cpu,wgpu
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers libvulkan1
      - run: python -m pip install uv pytest pytest-xdist scipy
      - run: uv pip install --system --upgrade --resolution lowest-direct -r pyproject.toml
      - run: python -m pip install --no-deps .
      - run: pytest -n auto -q tests/test_samples.py tests/backends tests/cli tests/color tests/images
