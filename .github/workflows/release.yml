# On a version tag, builds the binary, the wheel and the npm tarballs, tries each, and attaches them
# to a draft release. It publishes to no package registry.
# actionlint checks this file, but it has never been run, and nothing was built on macOS or Windows.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUST_VERSION: 1.95.0
  # Without this, aws-lc needs an assembler on Windows.
  AWS_LC_SYS_PREBUILT_NASM: "1"

jobs:
  build:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        # The platforms of npm/platforms.js. Each builds on its own kind of machine, and so can be tried.
        include:
          - { platform: linux-x64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64, runner: windows-2025 }
    env:
      PLATFORM: ${{ matrix.platform }}
      BINARY: ${{ matrix.platform == 'win32-x64' && 'locus.exe' || 'locus' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "22"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Check that the tag is the version in Cargo.toml
        run: |
          python - <<'PYTHON'
          import os, tomllib
          with open("Cargo.toml", "rb") as file:
              version = tomllib.load(file)["workspace"]["package"]["version"]
          assert os.environ["GITHUB_REF_NAME"] == f"v{version}", f"Cargo.toml has version {version}"
          PYTHON

      - name: Build the binary
        if: runner.os != 'Linux'
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal --no-self-update
          cargo "+$RUST_VERSION" build --release --locked --bin locus

      - name: Build the wheel, and on Linux the binary
        uses: PyO3/maturin-action@v1
        with:
          maturin-version: v1.17.3
          rust-toolchain: ${{ env.RUST_VERSION }}
          manylinux: "2_28"
          # This runs in the manylinux container, so the binary too needs only glibc 2.28.
          before-script-linux: if [ "$(uname)" = Linux ]; then cargo build --release --locked --bin locus; fi
          args: --release --locked --manifest-path crates/python/Cargo.toml --out dist

      # maturin makes the same check of the wheel.
      - name: Check that the binary needs no glibc newer than 2.28
        if: runner.os == 'Linux'
        run: |
          newest=$(objdump --dynamic-syms target/release/locus | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
          echo "The binary needs $newest."
          printf '%s\n' "$newest" GLIBC_2.28 | sort -V --check

      - name: Pack and try the binary
        run: |
          mkdir -p dist target/archive target/unpacked
          cp "target/release/$BINARY" LICENSE-APACHE LICENSE-MIT target/archive
          archive=dist/locus-${GITHUB_REF_NAME#v}-$PLATFORM.tar.gz
          tar -czf "$archive" -C target/archive "$BINARY" LICENSE-APACHE LICENSE-MIT
          tar -xzf "$archive" -C target/unpacked
          "target/unpacked/$BINARY" demo

      - name: Try the wheel
        run: |
          python -m venv "$RUNNER_TEMP/fresh"
          programs=$RUNNER_TEMP/fresh/bin
          if [ "$RUNNER_OS" = Windows ]; then programs=$RUNNER_TEMP/fresh/Scripts; fi
          "$programs/pip" install --no-index dist/*.whl
          "$programs/python" - <<'PYTHON'
          import asyncio
          from agent_locus import AsyncLocus, ConfiguredAgent
          ledger = ConfiguredAgent("ledger", {"name": "Ledger", "endpoint": "https://127.0.0.1:1"})
          assert len(asyncio.run(AsyncLocus(agents=[ledger]).search("ledger"))) == 1
          PYTHON
          "$programs/locus" demo

      - name: Pack and try the npm tarballs
        run: |
          node npm/pack.js "target/release/$BINARY" dist
          node npm/check.js dist
          # Every platform packs the launcher, and the release takes one copy.
          if [ "$PLATFORM" != linux-x64 ]; then rm "dist/agent-locus-${GITHUB_REF_NAME#v}.tgz"; fi

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
          if-no-files-found: error

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Attach the files to a draft release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "$GITHUB_REF_NAME" ./*
