# Copy to .github/workflows/. Models and limits come from the base branch's skilltrial.yaml.
name: Skills
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
permissions:
  contents: read
  pull-requests: write # only for the comment
concurrency:
  group: skills-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      # The nightly workflow's store, whose replies make a gate cheaper. It is never saved from a pull request, and it
      # is moved away before the checkout, so that no pull request can plant results.
      - uses: actions/cache/restore@v4
        with:
          path: runs
          key: skilltrial-${{ github.run_id }}
          restore-keys: skilltrial-
      - run: if [ -d runs ]; then mv runs "$RUNNER_TEMP/skilltrial-runs"; fi
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/skilltrial@COMMIT # the repository and commit that you take skilltrial from
        with:
          accept-suite: ${{ contains(github.event.pull_request.labels.*.name, 'accept-suite') }}
          comment: true
          arguments: |
            --max-cost=10
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: skilltrial
          path: ${{ runner.temp }}/skilltrial-runs
