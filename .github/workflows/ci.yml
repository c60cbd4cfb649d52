name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - uses: mamba-org/setup-micromamba@v2
      # The agents' tests run in a network namespace, and Codex's sandbox in a user namespace.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: RUSTDOCFLAGS='-D warnings' cargo doc --locked --workspace --no-deps

  tools:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          - { projects: auto, agents: auto }
          - { projects: landlock, agents: landlock }
          - { projects: "off", agents: "off" }
          - { projects: checks, agents: all }
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run --build
      - run: SPAR_TEST_SANDBOX=${{ matrix.projects }} .ci/projects
      - run: SPAR_TEST_SANDBOX=${{ matrix.agents }} .ci/agents

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - run: cargo test --locked --workspace
      - run: .ci/package

  archives:
    uses: ./.github/workflows/release.yml
    # Its job that publishes asks for this, though only a tag starts that one.
    permissions:
      contents: write
