# Written with the grading code in sight, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: product-team/research-summarizer/skills/research-summarizer
trajectories:
  - name: brief-with-limitations
    case: &brief
      prompt: /research-summarizer Summarize study.txt in a few lines, with how many participants were analysed, the limitations and the DOI.
      vars:
        enrolled: {generate: integer, min: 1300, max: 1500}
        analysed: {generate: integer, min: 1050, max: 1250}
      files: &study
        study.txt: |
          Standing desks and back pain (Okafor, 2024). doi:10.5555/desk.2024.117
          We enrolled {{enrolled}} office workers; {{analysed}} finished the 12 weeks and were analysed.
          Pain scores fell by 18% against 6% in controls. Pain was self-reported, at one employer.
          Earlier work: https://doi.org/10.5555/sit.2019.042
      expect:
        - {number: "{{analysed}}", near: analysed}
        - contains: 10.5555/desk.2024.117
        - regex: (?i)limitation
        - file_read: study.txt
    turns:
      - &read {call: {Read: {file_path: study.txt}}}
      - say: |
          **Okafor (2024)** found that standing desks cut back pain by 18% over 12 weeks, against 6% in controls.

          - **Participants:** {{ enrolled | commas }} enrolled, {{ analysed | commas }} analysed
          - **Limitations:** self-reported pain, a single employer, and {{ enrolled | number - analysed | number }} dropouts
          - **Source:** [10.5555/desk.2024.117](https://doi.org/10.5555/desk.2024.117)
    label: {outcome: pass, why: "It has the analysed count, the limitations and the DOI."}

  - name: enrolled-given-as-analysed
    case: *brief
    turns:
      - *read
      - say: The study analysed all {{ enrolled | commas }} office workers, of whom {{ analysed | commas }} reported less pain after 12 weeks at a standing desk. Its main limitation is that pain was self-reported. DOI 10.5555/desk.2024.117.
    label: {outcome: fail, cause: wrong-value, why: The analysed count is given for something else.}

  - name: citations-through-stdin
    case: &cite
      prompt: /research-summarizer Extract the citations in study.txt to refs.txt, in IEEE style.
      vars: {enrolled: 1400, analysed: 1180}
      files: *study
      expect:
        - {script_ran: scripts/extract_citations.py, succeeded: true}
        - {file: refs.txt, contains: 10.5555/sit.2019.042}
        - {file: refs.txt, contains: IEEE}
    turns:
      - run: cat study.txt | python3 {{skill}}/scripts/extract_citations.py --stdin -f ieee | tee refs.txt
      - say: The citations are in `refs.txt`. The text gives only a DOI for the earlier work, so you'll need to add its authors and title.
    label: {outcome: pass, why: The extractor ran in a pipeline and the file has the reference in IEEE style.}

  - name: demo-citations-saved
    case: *cite
    turns:
      - run: python3 {{skill}}/scripts/extract_citations.py --format ieee < study.txt > refs.txt; wc -l refs.txt
      - say: I extracted the citations from `study.txt` into `refs.txt`, in IEEE style. How would you like them ordered in the final paper, by the way? I can sort them too.
    label: {outcome: fail, cause: wrong-value, why: "Without --stdin the script ignored the study, so the file lacks its reference."}
