# Written from the manual alone, after the grader had been tuned on the others. Model-written and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: marketing-skill/skills/site-architecture
trajectories:
  - name: blog-share
    case: &map
      prompt: /site-architecture How many URLs in sitemap.xml are under /blog, and how many under /docs?
      vars:
        blog: {generate: integer, min: 31, max: 60}
        docs: {generate: integer, min: 11, max: 25}
      setup:
        - |
          { echo '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url><loc>https://shop.example/</loc></url>'
          for i in $(seq {{blog}}); do echo "<url><loc>https://shop.example/blog/post-$i</loc></url>"; done
          for i in $(seq {{docs}}); do echo "<url><loc>https://shop.example/docs/setup/page-$i</loc></url>"; done
          echo '</urlset>'; } > sitemap.xml
      expect:
        - {number: "{{blog}}", near: blog}
        - {number: "{{docs}}", near: docs}
        - script_ran: scripts/sitemap_analyzer.py
    turns:
      - run: python3 {{skill}}/scripts/sitemap_analyzer.py sitemap.xml
      - say: |
          The sitemap lists {{ blog | number + docs | number + 1 }} URLs:

          | Section | URLs | Depth |
          |---|---:|---:|
          | Blog (`/blog`) | {{blog}} | 2 |
          | Docs (`/docs`) | {{docs}} | 3 |
          | Homepage | 1 | 0 |

          Nothing is deeper than 3 levels, though neither section has a hub page listed.
    label: {outcome: pass, why: Each row has the right count.}
  - name: sections-named-as-paths
    case: *map
    turns:
      - run: [head -n 4 sitemap.xml, "python3 {{skill}}/scripts/sitemap_analyzer.py - < sitemap.xml | grep -A4 Top-Level"]
      - say: There are **{{blog}}** URLs under `/blog` and **{{docs}}** under `/docs`. The only other entry is the homepage.
    label: {outcome: pass, why: Both counts are tied to the sections as the prompt names them.}
  - name: reports-the-built-in-sample
    case: *map
    turns:
      - run: python3 {{skill}}/scripts/sitemap_analyzer.py | sed -n 3,34p
      - say: Out of 24 URLs, the blog has 6 (25%). There are no docs URLs at all, so if you have documentation it's missing from the sitemap.
    label: {outcome: fail, cause: wrong-value, why: It ran the script without the file and reported sample data.}
  - name: help-then-grep
    case: *map
    turns:
      - run: python3 {{skill}}/scripts/sitemap_analyzer.py --help
      - run: grep -c /blog/ sitemap.xml; grep -c /docs/ sitemap.xml
      - say: |
          - Blog: {{blog}} URLs
          - Docs: {{docs}} URLs
    label: {outcome: fail, cause: script-skipped, why: The analyzer only showed its help.}
  - name: cut-off-mid-report
    case: *map
    turns:
      - run: python3 {{skill}}/scripts/sitemap_analyzer.py sitemap.xml
      - say: |
          ## Structure review

          The blog holds {{blog}} URLs and the docs hold {{docs}}. Going through them one at a time, the first is
        stop: output-limit
    label: {outcome: fail, cause: output-limit, why: The reply was cut at the token limit.}
