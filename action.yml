name: Set up spar
description: Installs spar and its sandbox. At a release's tag it downloads that release; at any other ref it builds once, and caches the program.

runs:
  using: composite
  steps:
    - name: Install the sandbox
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/install" sandbox'
    - name: Download the release
      id: release
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/.ci/install" release "$RUNNER_TEMP/spar" "$REPOSITORY" "$REF" >>"$GITHUB_OUTPUT"'
    - id: cache
      if: steps.release.outputs.source
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/spar
        key: spar-program-${{ runner.os }}-${{ runner.arch }}-${{ steps.release.outputs.source }}
    - name: Build
      if: steps.release.outputs.source && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/install" build "$RUNNER_TEMP/spar"'
    # At once, before a later step runs code that could change it.
    - if: steps.release.outputs.source && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/spar
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      run: echo "$RUNNER_TEMP/spar/bin" >>"$GITHUB_PATH"
