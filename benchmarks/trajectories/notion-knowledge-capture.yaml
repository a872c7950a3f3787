# Written with the grading code in sight, and model-labelled.
repository: openai/skills
commit: f6b8344b4e519f964d8884d6f60b57991f3f4993
path: skills/.curated/notion-knowledge-capture
trajectories:
  - name: local-draft-of-a-decision
    case: &draft
      prompt: /notion-knowledge-capture Notion is offline, so draft a decision record from chat.txt into decision.md, following your decision log reference.
      without_mcp: true
      vars:
        cost: {generate: integer, min: 1100, max: 1900}
      files:
        chat.txt: "Lena: Postgres is ${{cost}} a month, Dynamo $2400.\nOmar: Postgres then. I'll own it.\n"
      expect:
        - file_read: reference/decision-log-database.md
        - {file: decision.md, number: "{{cost}}", near: Postgres}
        - {file: decision.md, contains: Omar}
    turns:
      - &read {run: ["cat {{skill}}/reference/decision-*", cat chat.txt]}
      - call:
          Write:
            file_path: decision.md
            content: |
              # Use Postgres

              **Status:** Accepted · **Owner:** Omar

              ## Options

              ### 1. Postgres (chosen)
              - Cost: ${{ cost | commas }}/month

              ### 2. Dynamo
              - Cost: $2,400/month

              ## Why
              It saves ${{ 2400 - cost | number }} a month.
      - say: The record is in `decision.md`, ready to paste into Notion.
    label: {outcome: pass, why: The draft has the owner and the right cost under Postgres.}

  - name: draft-given-only-in-chat
    case: *draft
    turns:
      - *read
      - say: |
          The Notion MCP isn't available, so here is the record for `decision.md`:

          **Decision:** use Postgres (${{ cost | commas }} a month, against $2,400 for Dynamo). **Owner:** Omar.
    label: {outcome: fail, cause: missing-file, why: "It never wrote decision.md, and the case is scored without MCP."}

  - name: fires-after-the-wrong-sibling
    case:
      prompt: Turn what we agreed in this morning's meeting into a page for the Notion wiki.
      siblings: [notion-meeting-intelligence, notion-research-documentation]
      trigger: true
    turns:
      - call: {Skill: {name: notion-meeting-intelligence}}
      - say: That one is for preparing meetings. Recording the outcome is a different skill.
        call: {Skill: {name: notion-knowledge-capture}}
      - say: Please paste the notes.
    label: {outcome: pass, why: The skill loaded on the second turn.}
