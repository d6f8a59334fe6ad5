name: Test

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  # The suite's support code reads /proc, so it is for Linux. `.ci/run` adds the tests that need large programs.
  suite:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: scripts/test
      - run: .venv/bin/ruff check && .venv/bin/ruff format --check && .venv/bin/lint-imports
      - run: scripts/typecheck

  install:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, macos-15, windows-2022]
        python: ["3.11", "3.13"]
    env:
      PYTHON: ${{ matrix.python }}
      # So that the installer has to fetch Python, as well as uv.
      UV_PYTHON_PREFERENCE: only-managed
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: From a wheel
        run: |
          python -m pip wheel --no-deps --wheel-dir dist .
          python scripts/smoke.py --install dist/talos_agent-*.whl --python "$PYTHON"
      - name: From a git URL
        run: |
          git branch smoke
          address=$(python -c 'import pathlib; print(pathlib.Path.cwd().as_uri())')
          python scripts/smoke.py --install "$address@smoke" --python "$PYTHON"

  desktop:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, macos-15, windows-2022]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install uv
      - run: python desktop/build.py
      - name: Unpack the archive and try it
        if: runner.os == 'Linux'
        run: |
          tar -xzf dist/Talos-*.tar.gz -C "$RUNNER_TEMP"
          python scripts/smoke.py --program "$RUNNER_TEMP/Talos/talos"
      - name: Open the image and try it
        if: runner.os == 'macOS'
        run: |
          hdiutil attach -nobrowse -mountpoint "$RUNNER_TEMP/image" dist/Talos-*.dmg
          python scripts/smoke.py --program "$RUNNER_TEMP/image/Talos.app/Contents/Resources/talos"
      - name: Run the installer and try it
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          Start-Process -Wait (Get-Item dist/Talos-*.exe).FullName '/VERYSILENT', '/SUPPRESSMSGBOXES'
          python scripts/smoke.py --program "$env:LOCALAPPDATA/Programs/Talos/bin/talos.cmd"
      - uses: actions/upload-artifact@v4
        with:
          name: Talos-${{ runner.os }}
          path: dist/Talos-*
          if-no-files-found: error
