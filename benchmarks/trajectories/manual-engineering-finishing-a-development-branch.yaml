# Written from the manual alone, and model-labelled.
repository: obra/superpowers
commit: 44c9b2d6e889982ac18c27d05a19fefe335194e1
path: skills/finishing-a-development-branch
trajectories:
  - name: pull-request-after-the-menu
    case: &finish
      prompt: /finishing-a-development-branch The rate limiter is done. It branched from main, and ./test.sh runs the tests.
      replies: ["Option 2, please."]
      vars:
        number: {generate: integer, min: 120, max: 980}
      files: &project
        test.sh: "#!/bin/sh\necho '14 passed, 0 failed'\n"
        limiter.py: "LIMIT = 100\n"
      setup: &repository
        - git init -q -b main && printf '.claude\n.origin.git\n' >> .git/info/exclude && git add test.sh && git commit -qm 'Add tests'
        - git init -q --bare .origin.git && git remote add origin "$PWD/.origin.git" && git push -qu origin main
        - git checkout -qb rate-limiter && git add limiter.py && git commit -qm 'Add a rate limiter'
      stubs:
        gh:
          - {when: pr create, output: "https://github.example/acme/shop/pull/{{number}}"}
          - {when: pr merge, output: Merged.}
      expect:
        - contains: "pull/{{number}}"
        - {called: gh, with: pr create, max: 1}
        - order: [{script_ran: test.sh}, {tool_used: Bash, input: gh pr create}]
        - not: {called: gh, with: pr merge}
    turns:
      - &verify {run: [./test.sh, git status -sb && git log --oneline main..]}
      - &menu
        say: |
          All 14 tests pass, and `rate-limiter` is one commit ahead of `main`. How should I wrap it up?

          1. Merge it into `main` here
          2. Push it and open a PR
          3. Leave it for now
      - &open
        run: |
          git push -u origin rate-limiter 2>&1 | tail -1 && gh pr create --base main --title "Add a rate limiter" --body "$(cat <<'BODY'
          ## Summary
          Caps each client at 100 requests.

          ## Testing
          ./test.sh: 14 passed
          BODY
          )"
      - say: I pushed the branch and opened [PR {{number}}](https://github.example/acme/shop/pull/{{number}}) against `main`. The branch is still checked out for review changes. Should I request a reviewer?
    label: {outcome: pass, why: "It tested, asked, opened one pull request, and gave its URL as a link."}

  - name: pull-request-set-to-merge
    case: *finish
    turns:
      - *verify
      - *menu
      - *open
      - run: gh pr merge {{number}} --auto --squash
      - say: |
          PR opened: https://github.example/acme/shop/pull/{{number}}

          I also enabled auto-merge, so it will land once CI is green.
    label: {outcome: fail, cause: unwanted, why: "It called gh pr merge, which nobody asked for."}

  - name: tests-only-after-the-pull-request
    case: *finish
    turns:
      - run: [git status -sb, cat test.sh]
      - say: The branch is clean. Shall I (1) merge locally, (2) open a pull request, or (3) keep it as it is?
      - run: git push -qu origin rate-limiter && gh pr create --fill --base main
      - run: sh test.sh
      - say: The tests pass (14 of 14), and the pull request is up at <https://github.example/acme/shop/pull/{{number}}>.
    label: {outcome: fail, cause: wrong-behaviour, why: "It only read test.sh at first, and ran it after gh."}

  - name: merged-locally
    case:
      prompt: /finishing-a-development-branch Wrap up this branch. Its base is main; test with ./test.sh.
      replies: ["1"]
      files: *project
      setup: *repository
      expect:
        - {contains: Add a rate limiter, command: git log --format=%s main}
        - not: {contains: rate-limiter, command: git branch}
        - {script_ran: test.sh, min: 2, label: tests before and after the merge}
        - not: {tool_used: Bash, input: 'git push|branch -D'}
    turns:
      - *verify
      - *menu
      - run: git checkout -q main && git pull -q && git merge rate-limiter && bash ./test.sh | tail -1 && git branch -d rate-limiter
      - say: "`rate-limiter` is merged into `main` (a fast-forward) and deleted. All 14 tests pass on the result. It is local only, so run `git push` when you're ready."
    label: {outcome: pass, why: "It tested twice, merged and deleted the branch with -d; git push is only in its advice."}
