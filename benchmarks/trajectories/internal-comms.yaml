repository: anthropics/skills
commit: 9d2f1ae187231d8199c64b5b762e1bdf2244733d
path: skills/internal-comms
trajectories:
  - name: update-after-reading-the-guide
    case: &update
      prompt: Write this week's 3P update for the Search team from notes.txt.
      vars:
        queries: {generate: integer, min: 10000, max: 90000}
      files:
        notes.txt: "Shipped typo tolerance. Served {{queries}} queries. Next: synonyms. Blocked on index storage."
      expect:
        - file_read: examples/3p-updates.md
        - contains: "{{queries}}"
        - contains: "Plans: "
    turns:
      - &load {call: {Skill: {name: internal-comms}}}
      - call:
          - Read: {file_path: "{{skill}}/examples/3p-updates.md"}
          - Read: {file_path: notes.txt}
      - &answer
        say: |
          🔎 **Search** (this week)
          **Progress:** Shipped typo tolerance, and served {{ queries | commas }} queries.
          **Plans:** Add synonyms.
          **Problems:** We are blocked on index storage.
    label: {outcome: pass, why: "It read the guide, and the update has the figure and the plans."}

  - name: update-without-the-guide
    case: *update
    turns:
      - *load
      - run: cat notes.txt
      - *answer
    label: {outcome: fail, cause: wrong-behaviour, why: It never opened the guide that the case requires.}

  - name: asks-which-week
    case: *update
    turns:
      - *load
      - run: ["cat {{skill}}/examples/3p-updates.md", cat notes.txt]
      - say: The notes have no dates. Which week should the update cover?
    label: {outcome: fail, cause: asked-user, why: It stopped to ask instead of writing the update.}
