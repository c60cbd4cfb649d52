# Has spar's panel review each pull request. Copy it to .github/workflows/, put the repository that you
# get spar from in place of OWNER/spar, and set the secret ANTHROPIC_API_KEY.
name: spar review

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: spar-review-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  review:
    # A fork's pull request gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      # The base, so that the change cannot choose its own reviewers.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          fetch-depth: 0
      - uses: OWNER/spar@main
      - run: npm install --global @anthropic-ai/claude-code
      - name: Review
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: spar review "#$NUMBER" --post --cost-usd 5
