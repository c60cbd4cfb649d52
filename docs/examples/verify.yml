# Fails a pull request that breaks or loses tests. Copy it to .github/workflows/, set the variable
# SPAR_GIT to where you get spar from, and make `verify` a required status check of your branch.
# A maintainer accepts a loss of tests with the label `removes-tests`.
name: spar verify

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled, unlabeled]

# The change's own code runs here, so the job gets no secret and cannot write.
permissions:
  contents: read

concurrency:
  group: spar-verify-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      # Install your project's toolchain here, if the runner lacks it.
      - name: Install spar
        env:
          SPAR_GIT: ${{ vars.SPAR_GIT }}
        run: cargo install --locked --git "$SPAR_GIT" spar-mesh
      - name: Verify
        shell: bash
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          CHANGE: ${{ github.event.pull_request.head.sha }}
          ALLOW_LOST: ${{ contains(github.event.pull_request.labels.*.name, 'removes-tests') && 'yes' || '' }}
        run: |
          # From the base, so that the change's own spar.toml is not read.
          git switch --detach "$BASE"
          spar verify "$BASE..$CHANGE" ${ALLOW_LOST:+--allow-lost} --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
