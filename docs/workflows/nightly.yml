# Copy to .github/workflows/. Models, the budget and alerts come from skilltrial.yaml.
name: Nightly skills
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Take dropped and changed cells as their new reference
        type: boolean
permissions:
  contents: read
concurrency: nightly-skills

jobs:
  nightly:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx install "git+$SOURCE"
        env:
          SOURCE: https://github.com/OWNER/skilltrial@COMMIT
      - name: Allow user namespaces
        run: |
          # Ubuntu restricts them through AppArmor, which leaves trials the more limited Landlock sandbox.
          setting=kernel.apparmor_restrict_unprivileged_userns
          if [ "$(sysctl -n "$setting" 2>/dev/null)" = 1 ] && ! sudo -n sysctl -w "$setting=0"; then
            echo "::warning::User namespaces are restricted and sudo is not available, so trials get the Landlock sandbox."
          fi
      # GitHub drops a cache after a week without use. The cells then start learning again.
      - uses: actions/cache/restore@v4
        with:
          path: runs
          key: skilltrial-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: skilltrial-
      - if: inputs.accept
        run: skilltrial nightly --accept
        continue-on-error: true # it exits 2 if there is nothing to accept, and the night should still run
      - run: skilltrial nightly
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SLACK_WEBHOOK_URL: ${{ secrets.SLACK_WEBHOOK_URL }}
      - if: always()
        run: skilltrial prune --keep-days 14
      # Saved even after a drop or an outage, or the same alert would be sent again.
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: runs
          key: skilltrial-${{ github.run_id }}-${{ github.run_attempt }}
