# Fails a pull request that breaks or loses tests. Copy it to .github/workflows/, put the repository
# that you get spar from in place of OWNER/spar, and make `verify` a required status check of your branch.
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
      - uses: OWNER/spar@main
      - name: Verify
        shell: bash
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          CHANGE: ${{ github.event.pull_request.head.sha }}
          ALLOW_LOST: ${{ contains(github.event.pull_request.labels.*.name, 'removes-tests') && 'yes' || '' }}
        run: |
          # From the base, so that the change's own spar.toml is not read.
          git switch --detach "$BASE"
          spar verify "$BASE..$CHANGE" --sandbox all ${ALLOW_LOST:+--allow-lost} --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
