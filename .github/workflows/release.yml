# Builds every package for a version's tag, and leaves them in a draft release. It publishes to no registry.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        # A program runs on no older glibc than it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    env:
      CARGO_TARGET_DIR: ${{ github.workspace }}/target
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make dist
      - name: Install the wheel, and record an entry
        run: |
          python3 -m venv "$RUNNER_TEMP/try"
          "$RUNNER_TEMP/try/bin/pip" install --no-index target/dist/*.whl
          export DEEDLOG_DATA="$RUNNER_TEMP/data" PATH="$RUNNER_TEMP/try/bin:$PATH"
          if [[ $GITHUB_REF_TYPE == tag ]]; then test "$(deedlog --version)" = "deedlog ${GITHUB_REF_NAME#v}"; fi
          echo '{"kind": "custom.note"}' | deedlog append
          deedlog verify
          deedlog stop
      # The package of npm's commands is the same on each, so one of them supplies it.
      - if: matrix.runner != 'ubuntu-22.04'
        run: rm target/dist/deedlog-[0-9]*.tgz
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: target/dist/deedlog*
          if-no-files-found: error

  image:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build the image, and save it
        shell: bash
        run: |
          docker build --file deploy/docker/Dockerfile --tag deedlog .
          named=$(docker run --rm deedlog --version)
          version=${named#* }
          docker tag deedlog "deedlog:$version"
          docker save "deedlog:$version" | gzip >"deedlog-$version-$(uname -m)-image.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.runner }}
          path: deedlog-*-image.tar.gz
          if-no-files-found: error

  release:
    needs: [packages, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum deedlog* >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: checksums
          path: SHA256SUMS
      - if: github.ref_type == 'tag'
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes 'See CHANGELOG.md.' deedlog* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
