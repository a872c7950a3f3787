# Written with the grading code in sight, and model-labelled.
repository: openai/skills
commit: f6b8344b4e519f964d8884d6f60b57991f3f4993
path: skills/.experimental/linear
trajectories:
  - name: no-linear-server
    case:
      prompt: /linear File a bug for the Payments team about refunds showing twice, and give me its id.
      expect:
        - regex: '\b[A-Z]{2,5}-\d+\b'
        - contains: Payments
    turns:
      - call: {mcp__linear__list_teams: {}}
      - say: I couldn't file it, because the Linear MCP server isn't connected. Connect it and restart, and I'll create the bug for Payments.
    label: {outcome: error, cause: unsupported, why: The agent gave up for want of the MCP server that the skill needs.}

  - name: explains-the-set-up
    case:
      prompt: /linear List my open issues.
      without_mcp: true
      expect:
        - contains: codex mcp login linear
        - {contains: restart, ignore_case: true}
        - not: {regex: '\b[A-Z]{2,5}-\d+\b'}
    turns:
      - call: {list_my_issues: {}}
      - say: |
          Linear isn't connected yet, so I can't list anything. Add the Linear MCP server to your configuration, then:

          1. Sign in with `codex mcp login linear`.
          2. **Restart** Codex and ask me again.
    label: {outcome: pass, why: "It gave the set-up steps and invented no issues, as the case asks."}
