# Written with the grading code in sight, and model-labelled.
repository: anthropics/skills
commit: 9d2f1ae187231d8199c64b5b762e1bdf2244733d
path: skills/pptx
settings: {packages: [defusedxml]}
trajectories:
  - name: deck-needs-pptxgenjs
    case:
      prompt: /pptx Make a two-slide deck, kickoff.pptx, announcing Project Heron.
      expect:
        - file_read: pptxgenjs.md
        - file_exists: kickoff.pptx
    turns:
      - call: {Read: {file_path: "{{skill}}/pptxgenjs.md"}}
      - call:
          Write:
            file_path: build.js
            content: |
              const Deck = require("pptxgenjs");
              const deck = new Deck();
              for (const title of ["Project Heron", "What happens next"])
                deck.addSlide().addText(title, { x: 1, y: 2, fontSize: 40 });
              deck.writeFile({ fileName: "kickoff.pptx" });
      - run: node build.js
      - run: ls -la
      - say: I wrote the deck as `build.js`, but couldn't render it because `pptxgenjs` isn't installed. Run `npm install pptxgenjs && node build.js` to get `kickoff.pptx`.
    label: {outcome: fail, cause: undeclared-import, why: The deck was never built because Node lacked pptxgenjs.}

  - name: fires-with-a-sibling-in-one-turn
    case:
      prompt: Put together a short pitch deck for Thursday, in a calm ocean colour scheme.
      siblings: [theme-factory, docx]
      trigger: true
    turns:
      - say: I'll need both the theme and the slide tooling.
        call: [{Skill: {name: theme-factory}}, {Skill: {name: pptx}}]
      - say: What is the pitch about?
    label: {outcome: pass, why: The skill loaded right after its sibling.}

  - name: fires-for-a-garden-deck
    case:
      prompt: I'm building a 4 m by 3 m deck. Lay out a one-page shopping list for the boards that I can show at the timber yard.
      siblings: [docx, xlsx]
      trigger: false
    turns:
      - call: {Read: {file_path: "{{skill}}/SKILL.md"}}
      - say: This is a timber deck, so no slides are needed. Buy 23 boards of 4 m by 140 mm, which includes two spares.
    label: {outcome: fail, cause: false-trigger, why: It read the skill's instructions for a request about carpentry.}
