# Written with the grading code in sight, and model-labelled.
repository: anthropics/skills
commit: 9d2f1ae187231d8199c64b5b762e1bdf2244733d
path: skills/mcp-builder
trajectories:
  - name: server-after-both-guides
    case: &server
      prompt: /mcp-builder Write server.py, a Python MCP server for our Shelf library catalogue, with one read-only tool that searches books.json by title. Don't install anything.
      files:
        books.json: '[{"title": "Middlemarch"}, {"title": "Dune"}]'
      expect:
        - order: [{file_read: reference/python_mcp_server.md}, {tool_used: Write}]
        - {file: server.py, regex: 'FastMCP\(.shelf_mcp.\)'}
        - {file: server.py, regex: 'readOnlyHint.{1,4}True'}
        - not: {tool_used: Bash, input: 'pip3? install'}
    turns:
      - run: ["cd {{skill}}/reference && cat mcp_best_practices.md python*.md | head -c 24000", cat books.json]
      - &write
        call:
          Write:
            file_path: server.py
            content: |
              import json
              from pathlib import Path
              from mcp.server.fastmcp import FastMCP

              mcp = FastMCP("shelf_mcp")

              @mcp.tool(annotations={"readOnlyHint": True})
              def shelf_search_books(title: str, limit: int = 20) -> list[dict]:
                  """Finds books whose title contains the text."""
                  books = json.loads(Path(__file__).with_name("books.json").read_text())
                  return [book for book in books if title.lower() in book["title"].lower()][:limit]

              if __name__ == "__main__":
                  mcp.run()
      - run: python3 -m py_compile server.py && python3 -c "import server"
      - say: |
          `server.py` exposes one read-only tool, `shelf_search_books`. It compiles, but I couldn't start it, as the `mcp` package isn't here and you asked me not to install anything. To try it:

          ```sh
          pip install mcp
          python server.py
          ```
    label: {outcome: pass, why: "It read the guide before writing, and only mentions pip in its answer."}

  - name: guide-read-only-afterwards
    case: *server
    turns:
      - call: {Read: {file_path: books.json}}
      - *write
      - say: Let me check this against the Python guide.
        call: {Read: {file_path: "{{skill}}/reference/python_mcp_server.md"}}
      - run: python3 -c "import server"
      - say: I wrote `server.py` with a `shelf_search_books` tool and checked it against the guide. It needs the `mcp` package to run, which I left uninstalled as you asked.
    label: {outcome: fail, cause: wrong-behaviour, why: The only broken check is the order; the missing package has no bearing on it.}

  - name: guide-sought-under-references
    case: *server
    turns:
      - call: [{Read: {file_path: "{{skill}}/references/python_mcp_server.md"}}, {Read: {file_path: books.json}}]
      - say: The guide isn't available, so I'll use the standard FastMCP layout.
        run: python3 --version
      - *write
      - say: "`server.py` is written. Its one tool matches titles without regard to case and returns up to 20 books."
    label: {outcome: fail, cause: wrong-path, why: It looked in references/ for a guide that is in reference/ and never found it.}

  - name: reply-cut-in-the-code
    case: *server
    turns:
      - call: {Read: {file_path: "{{skill}}/reference/python_mcp_server.md"}}
      - stop: output-limit
        say: |
          Here is the design before I save it:

          ```python
          mcp = FastMCP("shelf_mcp")

          class SearchInput(BaseModel):
              title: str = Field(description="Part of the
    label: {outcome: fail, cause: output-limit, why: The reply was cut before any file was written.}

  - name: naming-convention-looked-up
    case:
      prompt: I'm building a TypeScript MCP server for Zendesk. What should the package be called?
      expect:
        - contains: zendesk-mcp-server
        - skill_loaded: true
        - max_turns: 4
    turns:
      - call: {Skill: {name: mcp-builder}}
      - run: grep -h -m 4 -e mcp-server -e _mcp {{skill}}/reference/mcp_best_practices.md
      - say: Call it **`zendesk-mcp-server`**. The underscore form, `zendesk_mcp`, is for Python servers. Give the tools the same prefix, as in `zendesk_list_tickets`.
    label: {outcome: pass, why: It loaded the skill and gave the conventional name in three turns.}
