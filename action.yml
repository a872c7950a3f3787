name: skilltrial gate
description: Says whether a pull request broke an Agent Skill, with known error rates.

inputs:
  base:
    description: >-
      The revision to compare with. It must be in the clone, so check out with fetch-depth 0. In a pull request, the
      default is the commit that the change was merged into.
    default: ${{ !github.event.pull_request && (github.event.merge_group.base_sha || github.event.before) || '' }}
  arguments:
    description: More arguments for `skilltrial gate`, one on each line, such as a folder or --max-cost=5.
    default: ""
  accept-suite:
    description: Whether to accept what the gate objects to, such as edited cases.
    default: "false"
  comment:
    description: >-
      Whether to keep the report in one comment on the pull request. The workflow needs the permission
      pull-requests: write.
    default: "false"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install skilltrial
      shell: bash
      # Away from the checkout, whose files could shadow Python's own modules.
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv skilltrial
        skilltrial/bin/pip install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - name: Allow user namespaces
      if: runner.os == 'Linux'
      shell: bash
      run: |
        # Ubuntu restricts them through AppArmor, which leaves trials the more limited Landlock sandbox.
        setting=kernel.apparmor_restrict_unprivileged_userns
        if [ "$(sysctl -n "$setting" 2>/dev/null)" = 1 ] && ! sudo -n sysctl -w "$setting=0"; then
          echo "::warning::User namespaces are restricted and sudo is not available, so trials get the Landlock sandbox."
        fi
    - name: Run the gate
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
        ARGUMENTS: ${{ inputs.arguments }}
        ACCEPT_SUITE: ${{ inputs.accept-suite }}
      run: |
        skilltrial="$RUNNER_TEMP/skilltrial/bin/skilltrial"
        store="$RUNNER_TEMP/skilltrial-runs"
        # The event's own base commit is stale once the base branch has moved.
        if [ -z "$BASE" ] && [ -n "$PULL_REQUEST_HEAD" ]; then
          if [ "$(git rev-parse --quiet --verify 'HEAD^2')" = "$PULL_REQUEST_HEAD" ]; then
            BASE=$(git rev-parse 'HEAD^1')
          elif ! BASE=$(git merge-base "origin/$GITHUB_BASE_REF" HEAD); then
            echo "The base branch is not in this clone. Check out with fetch-depth: 0." >&2
            exit 2
          fi
        fi
        arguments=("--base=$BASE" "--store=$store")
        while read -r argument; do
          if [ -n "$argument" ]; then arguments+=("$argument"); fi
        done <<< "$ARGUMENTS"
        if [ "$ACCEPT_SUITE" = true ]; then arguments+=(--accept-suite); fi
        # The gate writes its Markdown only if it reaches a verdict, and the store's latest run is then this one.
        report="$RUNNER_TEMP/skilltrial-report.md"
        : > "$report"
        status=0
        GITHUB_STEP_SUMMARY="$report" "$skilltrial" gate "${arguments[@]}" || status=$?
        if [ -s "$report" ]; then
          cat "$report" >> "$GITHUB_STEP_SUMMARY"
          "$skilltrial" report --store "$store" --format junit --output "$store/junit.xml"
        fi
        exit "$status"
    # A step of its own, so that the token is never in the environment of the gate.
    - name: Comment on the pull request
      if: ${{ !cancelled() && inputs.comment == 'true' && github.event.pull_request }}
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        GITHUB_TOKEN: ${{ github.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        COMMIT: ${{ github.event.pull_request.head.sha }}
      run: skilltrial/bin/python -P -m skilltrial.cli.comment skilltrial-report.md
