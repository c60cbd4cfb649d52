# Has spar do all that is due, every half hour. Copy it to .github/workflows/, and put the repository that you get
# spar from in place of OWNER/spar. Set the secrets ANTHROPIC_API_KEY and SPAR_TOKEN: a push with the workflow's own
# token would start no CI. SPAR_TOKEN must write contents, issues and pull requests, and read Actions and commit
# statuses. If it is fine-grained, it cannot read the checks of other apps than Actions.
name: spar daemon

on:
  schedule:
    - cron: "*/30 * * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: spar-daemon

jobs:
  daemon:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      GH_TOKEN: ${{ secrets.SPAR_TOKEN }}
    steps:
      # The journal and the runs' branches are in .git. Whoever can run a workflow here can read this cache.
      - uses: actions/cache/restore@v4
        with:
          path: app/.git
          key: spar-journal-${{ github.run_id }}
          restore-keys: spar-journal-
      - name: Get the repository
        run: |
          gh auth setup-git
          # Commits are credited to the token's own account.
          git config --global user.name "$(gh api user --jq .login)"
          git config --global user.email "$(gh api user --jq '"\(.id)+\(.login)@users.noreply.github.com"')"
          [ -d app/.git ] || gh repo clone "$GITHUB_REPOSITORY" app
          git -C app fetch origin
          git -C app reset --hard origin/HEAD
      - uses: OWNER/spar@main
      - run: npm install --global @anthropic-ai/claude-code
      - name: Do all that is due
        timeout-minutes: 100
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: spar -C app daemon --label ready --once
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: app/.git
          key: spar-journal-${{ github.run_id }}
