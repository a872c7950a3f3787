import pytest
from skilltrial.agent.tools.tool import ToolOutput
from skilltrial.agent.tools.workspace import WORKSPACE_TOOLS


@pytest.fixture
def use(sandbox):
    async def call(name, seconds_left=60, **arguments):
        return await WORKSPACE_TOOLS[name](arguments, sandbox, seconds_left)

    return call


def test_specs_require_claude_codes_parameters():
    assert {name: tool.spec.parameters["required"] for name, tool in WORKSPACE_TOOLS.items()} == {
        "Read": ["file_path"],
        "Write": ["file_path", "content"],
        "Edit": ["file_path", "old_string", "new_string"],
        "Bash": ["command"],
        "Glob": ["pattern"],
        "Grep": ["pattern"],
    }


@pytest.mark.parametrize("name", WORKSPACE_TOOLS)
@pytest.mark.parametrize("value", [None, ["a"], "\0", "\ud800"], ids=ascii)
async def test_bad_arguments_go_back_to_the_model(use, name, value):
    arguments = dict.fromkeys(["file_path", "command", "path"], value)
    output = await use(name, pattern="x", content="", old_string="a", new_string="b", **arguments)
    assert output.failed or (value is None and output.text == "No matches")


async def test_read_gives_plain_contents_or_a_range(use):
    await use("Write", file_path="new/a.txt", content="one\r\ntwo\nthrée")
    assert await use("Read", file_path="new/a.txt", offset=None) == ToolOutput("one\r\ntwo\nthrée")
    assert await use("Read", file_path="new/a.txt", offset="2", limit=1) == ToolOutput("two\n")


async def test_read_says_where_it_cut(use, sandbox):
    sandbox.write("long", "x\n" * 2001)
    assert (await use("Read", file_path="long")).text.endswith("[Cut at line 2001. Use offset to read on.]")
    assert (await use("Read", file_path="long", offset=2001)).text == "x\n"


async def test_read_does_not_offer_an_offset_that_cannot_pass_a_long_line(use, sandbox):
    sandbox.write("minified", "short\n" + "x" * 100_001)
    assert (await use("Read", file_path="minified")).text.endswith("[Cut at line 2. Use offset to read on.]")
    assert (await use("Read", file_path="minified", offset=2)).text.endswith("Use Bash to read the rest.]")


async def test_read_knows_images_by_content(use, sandbox):
    png = b"\x89PNG\r\n\x1a\n\0\0"
    sandbox.write("chart.jpg", png)
    sandbox.write("book.png", b"PK\3\4\0")
    (image,) = (await use("Read", file_path="chart.jpg")).images
    assert (image.media_type, image.content) == ("image/png", png)
    assert "binary" in (await use("Read", file_path="book.png")).text


async def test_file_errors_name_the_path_and_cause(use, secret):
    assert (await use("Read", file_path="absent")).text.endswith("absent: No such file or directory")
    for name, arguments in (("Read", {"file_path": str(secret)}), ("Grep", {"pattern": ".", "path": str(secret)})):
        output = await use(name, **arguments)
        assert output.failed
        assert "Permission denied" in output.text or "No such file" in output.text


async def test_edit_needs_one_match_and_keeps_other_bytes(use, sandbox):
    sandbox.write("f", b"\xff a\r\nb a\r\n")
    assert "2 times" in (await use("Edit", file_path="f", old_string="a", new_string="c")).text
    assert (await use("Edit", file_path="f", old_string="z", new_string="c")).failed
    await use("Edit", file_path="f", old_string="a\nb", new_string="a\nB")
    await use("Edit", file_path="f", old_string="a", new_string="c", replace_all=True)
    assert sandbox.read("f", 100) == b"\xff c\r\nB c\r\n"


async def test_bash_reports_failure_and_timeouts(use):
    assert await use("Bash", command="echo hi", description="greets") == ToolOutput("hi\n", exit_code=0)
    assert await use("Bash", command="echo no >&2; exit 2") == ToolOutput("Exit code 2\nno\n", True, 2)
    assert (await use("Bash", command="sleep 60", timeout=10)).timed_out
    assert (await use("Bash", command="sleep 60", seconds_left=0)).timed_out


async def test_bash_leaves_a_command_in_the_background(use):
    started = await use("Bash", command="echo up; sleep 60 # a server", run_in_background=True, seconds_left=10)
    assert (started.failed, started.exit_code) == (False, None)
    log = started.text.split()[-1]
    assert (await use("Bash", command=f"until grep -s . {log}; do sleep 0.01; done")).text == "up\n"


@pytest.mark.parametrize("command", ["git commit --allow-empty --edit -m a", "$EDITOR a && echo a | $PAGER"])
async def test_no_editor_waits_for_a_person(use, command):
    assert (await use("Bash", command=f"git init -q; {command}", seconds_left=10)).exit_code == 0


async def test_glob_and_grep(use, sandbox):
    for name in ("a.py", "src/b.js", ".claude/c.py", ".git/d.py", "e.txt"):
        sandbox.write(name, "first\nNeedle\nlast\n")
    assert (await use("Glob", pattern="**/*.{py,js}")).text.split() == [".claude/c.py", "a.py", "src/b.js"]
    assert (await use("Grep", pattern="needle")).text == "No matches"
    assert (await use("Grep", pattern="needle", glob="*.js", **{"-i": True})).text == "src/b.js\n"
    content = await use("Grep", pattern="^l", path="a.py", output_mode="content", **{"-C": 1})
    assert content.text == "a.py-2-Needle\na.py:3:last\n"
    counts = await use("Grep", pattern="st$", output_mode="count", head_limit=1)
    assert counts.text == ".claude/c.py:2\n[Only the first 1 results are shown.]\n"
    assert "Invalid regular expression" in (await use("Grep", pattern="(")).text


@pytest.mark.parametrize(("text", "blank"), [("", 0), ("a\n", 0), ("\n", 1), ("a\r\n\r\nb", 1), ("a\f\f\n\n\n", 2)])
async def test_grep_counts_lines_as_an_editor_does(use, sandbox, text, blank):
    sandbox.write("f", text)
    found = await use("Grep", pattern="^$", output_mode="count")
    assert found.text == (f"f:{blank}\n" if blank else "No matches")


@pytest.mark.parametrize(
    ("options", "found"),
    [
        ({"type": "js"}, "src/b.mjs"),
        ({"glob": "*.py,*.mjs", "offset": 1}, "src/b.mjs"),
        ({"glob": "!*.py"}, "src/b.mjs"),
        ({"output_mode": "content", "type": "py", "-A": 1}, "a.py:2:x = 12|a.py-3-last"),
        ({"output_mode": "content", "type": "py", "-B": 5, "-n": False}, "a.py-first|a.py:x = 12"),
        (
            {"output_mode": "content", "type": "py", "context": 1, "head_limit": 0},
            "a.py-1-first|a.py:2:x = 12|a.py-3-last",
        ),
        ({"output_mode": "content", "type": "py", "-o": True}, "a.py:2:1|a.py:2:2"),
        ({"output_mode": "content", "type": "py", "pattern": "2.l", "multiline": True}, "a.py:2:x = 12|a.py:3:last"),
        ({"pattern": "2.l"}, "No matches"),
    ],
)
async def test_grep_takes_ripgreps_options(use, sandbox, options, found):
    for name in ("a.py", "src/b.mjs"):
        sandbox.write(name, "first\nx = 12\nlast\n")
    assert (await use("Grep", **{"pattern": r"\d"} | options)).text.splitlines() == found.split("|")


async def test_a_catastrophic_pattern_times_out(use, sandbox):
    sandbox.write("a", "a" * 60 + "!")
    assert (await use("Grep", pattern="(a+)+$", seconds_left=0.3)).timed_out
