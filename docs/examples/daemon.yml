# Has spar do all that is due, every half hour. Copy it to .github/workflows/, and set the variable SPAR_GIT
# to where you get spar from. Set the secrets ANTHROPIC_API_KEY and SPAR_TOKEN, a token that can write contents,
# issues and pull requests: a push with the workflow's own token would start no CI.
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
          key: spar-${{ github.run_id }}
          restore-keys: spar-
      - name: Get the repository
        run: |
          gh auth setup-git
          git config --global user.name spar
          git config --global user.email spar@users.noreply.github.com
          [ -d app/.git ] || gh repo clone "$GITHUB_REPOSITORY" app
          git -C app fetch origin
          git -C app reset --hard origin/HEAD
      - name: Install spar, Claude Code and the sandbox
        env:
          SPAR_GIT: ${{ vars.SPAR_GIT }}
        run: |
          cargo install --locked --git "$SPAR_GIT" spar-mesh
          npm install --global @anthropic-ai/claude-code
          sudo apt-get update && sudo apt-get install -y bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Do all that is due
        timeout-minutes: 100
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: spar -C app daemon --label ready --once
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: app/.git
          key: spar-${{ github.run_id }}
