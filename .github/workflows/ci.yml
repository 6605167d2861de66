name: CI

on:
  push:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  FLUSHCHECK_CACHE: /tmp/flushcheck-cache

jobs:
  spec:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: make .venv/installed
      - name: TLC, with the deep config at night
        shell: bash
        env:
          DEEP: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}
        run: |
          options=()
          if [ "$DEEP" = true ]; then options+=(--deep); fi
          .venv/bin/flushcheck spec "${options[@]}" | tee spec.txt
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: spec
          path: spec.txt

  tests:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    # Debian has Chromium as a package, and PostgreSQL's source on its mirror.
    container:
      image: debian:bookworm
      options: --init --shm-size=4g
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make python3-venv
      - uses: actions/checkout@v4
      - run: make lint
      - name: The regressions, on our series
        run: .venv/bin/pytest tests/regressions --flushcheck="--patch patches" --junitxml=reports/regressions.xml
      - run: make test ARGS=--junitxml=reports/tests.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: tests
          path: reports

  fuzz:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        profile: [assert, release, sanitize]
    steps:
      - uses: actions/checkout@v4
      - run: sudo sysctl kernel.core_pattern=core
      - name: Fuzz our series with a random seed
        run: make run ARGS="--seconds 1800 --jobs 2 --profile ${{ matrix.profile }}"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report-${{ matrix.profile }}
          path: flushcheck-out
