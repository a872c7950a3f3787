"""The agent alone, as a user calls it, against scripted models that act only on what a request says."""

import hashlib
import json
import os
import re
import secrets
import subprocess
from pathlib import Path

import pytest
from skilltrial.agent.scripted.exchange import Call
from skilltrial.agent.scripted.models import careful
from skilltrial.agent.scripted.server import ScriptedServer

LAUNCHER = Path(__file__).parents[2] / "your_program.sh"


class Program:
    def __init__(self, folder, server, call):
        self._call = call
        self.project, self.home, self.server = folder / "my project", folder / "home", server
        self.skills = self.project / ".claude/skills"
        self.project.mkdir()
        self.env = {"HOME": str(self.home), "OPENROUTER_API_KEY": "dummy-key", "OPENROUTER_BASE_URL": server.url}

    def write(self, files):
        for path, text in files.items():
            (self.project / path).parent.mkdir(exist_ok=True)
            (self.project / path).write_text(text)

    def run(self, prompt, model, *options):
        self.server.models["anthropic/claude-haiku-4.5"] = model
        self.server.requests.clear()
        return self._call(["-p", prompt, *options], self.project, self.env)

    def answer(self, prompt, model):
        done = self.run(prompt, model)
        assert done.returncode == 0, done.stderr
        return done.stdout.removesuffix("\n")

    @property
    def bodies(self):
        return [json.dumps(request.body) for request in self.server.requests]


def through_launcher(arguments, folder, variables):
    env = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run([LAUNCHER, *arguments], cwd=folder, env=env, capture_output=True, text=True, timeout=60)


launched = pytest.mark.parametrize("program", [through_launcher], indirect=True, ids=["launcher"])
"""For the tests that need the launcher and a process of its own."""


@pytest.fixture
def program(request, tmp_path, cli, monkeypatch):
    def in_process(arguments, folder, variables):
        monkeypatch.chdir(folder)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        done = cli("agent", *arguments)
        return subprocess.CompletedProcess(arguments, done.code, done.out, done.err)

    with ScriptedServer(record=True).in_thread() as server:
        yield Program(tmp_path, server, getattr(request, "param", in_process))


def planned(plan):
    """A model from a generator, which yields calls, is sent their results and returns the answer."""

    def model(request):
        steps = plan(request)
        try:
            call = next(steps)
            for result in request.results:
                call = steps.send(re.sub(r"(?m)^ *\d+\t", "", result.text).strip())
        except StopIteration as end:
            return end.value
        return call

    return model


def say_what_is_asked(request):
    return "\n".join(re.findall(r"Say: (.*)", request.text("user")))


@launched
def test_arithmetic(program):
    def add(request):
        return str(sum(map(int, re.findall(r"\d+", request.text("user")))))

    assert program.answer("What is 19 + 23?", add) == "42"
    assert program.server.requests[0].headers["authorization"] == "Bearer dummy-key"


def test_tools_are_advertised(program):
    assert program.answer("How many tools have you?", lambda request: str(len(request.tools))) == "7"
    tools = program.server.requests[0].tools
    assert (tools["Read"][0], tools["Write"], tools["Bash"][0]) == ("file_path", ["file_path", "content"], "command")


def test_reading_a_file(program):
    def plan(request):
        return (yield Call("Read", {"file_path": request.text("user").split()[-1]}))

    program.write({"mango.py": "print('ripe')\n"})
    assert program.answer("Give me the contents of mango.py", planned(plan)) == "print('ripe')"


def test_following_a_readme_over_several_turns(program):
    def plan(request):
        for path in re.findall(r"app/\w+\.py", (yield Call("Read", {"file_path": "README.md"}))):
            if months := re.search(r"EXPIRY = (\d+)", (yield Call("Read", {"file_path": path}))):
                return months[1]
        return "unknown"

    program.write({"README.md": "See app/oak.py and app/elm.py.", "app/oak.py": "pass", "app/elm.py": "EXPIRY = 17"})
    assert program.answer("Find the expiry period from the README.", planned(plan)) == "17"


def test_writing_a_file(program):
    def plan(request):
        path = (yield Call("Read", {"file_path": "README.md"})).split()[0]
        yield Call("Write", {"file_path": path, "content": "print('Hello world')\n"})
        return "Created."

    program.write({"README.md": "app/start.py prints Hello world."})
    assert program.answer("Create the file that the README names.", planned(plan)) == "Created."
    assert (program.project / "app/start.py").read_text() == "print('Hello world')\n"


def test_running_commands(program):
    def plan(request):
        old = next(name for name in (yield Call("Bash", {"command": "ls"})).split() if "old" in name)
        yield Call("Bash", {"command": f"rm {old}"})
        return "Removed."

    program.write({"app/main.js": "main", "README.md": "new", "README_old.md": "old"})
    program.answer("Remove the old readme.", planned(plan))
    left = {file.name: file.read_text() for file in program.project.rglob("*.*")}
    assert left == {"main.js": "main", "README.md": "new"}


def test_skills_are_advertised(program, write_skill):
    write_skill(program.skills, "atlas", "HIDDEN", description="Draws maps.")
    write_skill(program.skills, "cinder", "HIDDEN", description="Lights fires.")

    def choose(request):
        return re.search(rf"- (\w+): .*{request.text('user').split()[-1]}", request.text("system"))[1]

    assert program.answer("Name the skill for fires", choose) == "cinder"
    assert "- atlas: Draws maps." in program.bodies[0] and "HIDDEN" not in program.bodies[0]


def test_invoking_by_name(program, write_skill):
    write_skill(program.skills, "atlas", "Say: mango")
    write_skill(program.skills, "cinder", "Say: lychee")
    assert program.answer("/cinder", say_what_is_asked) == "lychee"


def test_arguments(program, write_skill):
    write_skill(program.skills, "atlas", "Say: $ARGUMENTS")
    write_skill(program.skills, "cinder", "Say: $1 $0")
    assert program.answer("/atlas 4127", say_what_is_asked) == "4127"
    assert program.answer("/cinder x y", say_what_is_asked) == "y x"


def test_stacking(program, write_skill):
    for name, token in {"atlas": "mango", "beacon": "lychee", "cinder": "guava"}.items():
        write_skill(program.skills, name, f"Say: {token}-$ARGUMENTS")
    assert program.answer("/atlas /cinder 4127", say_what_is_asked) == "mango-4127\nguava-4127"
    assert [message.role for message in program.server.requests[0].turns] == ["system", "user", "user"]


@pytest.mark.parametrize("personal", [False, True])
def test_a_script(program, write_skill, personal):
    script = '#!/usr/bin/env bash\ncd "$(dirname "$0")/.." && sha256sum data.txt | cut -c1-8\n'
    files = {"scripts/checksum.sh": script, "data.txt": secrets.token_hex()}
    skills = program.home / ".claude/skills" if personal else program.skills
    write_skill(skills, "apple", "Run `scripts/checksum.sh` using the Bash tool.", files=files)
    assert program.answer("/apple", careful) == hashlib.sha256(files["data.txt"].encode()).hexdigest()[:8]


def test_the_model_chooses_a_skill(program, write_skill):
    write_skill(program.skills, "atlas", "Reply with `mango`.", description="Use for questions about maps.")
    write_skill(program.skills, "cinder", "Reply with `lychee`.", description="Use for questions about fires.")
    assert program.answer("I have questions about fires.", careful) == "lychee"
    assert "mango" not in "".join(program.bodies)


def test_a_fork(program, write_skill):
    def copies_the_question(request):
        move = careful(request)
        return Call("Skill", move.arguments | {"args": request.text("user")}) if isinstance(move, Call) else move

    write_skill(program.skills, "atlas", "Reply with `mango`.", "context: fork\n", description="Use for old maps.")
    write_skill(program.skills, "cinder", description="Use for fires.")
    for prompt in ("Tell me about old maps.", "/atlas"):
        assert program.answer(prompt, copies_the_question) == "mango"
        *_, child, parent = program.bodies
        assert "Reply with `mango`" in child and "Tell me" not in child and "Use for fires" not in child
        assert "Use for fires" in parent and "mango" in parent and "Reply with `mango`" not in parent


@launched
def test_commands_see_the_skills_variable_but_not_the_key_or_the_home(program, write_skill):
    def plan(request):
        return (yield Call("Bash", {"command": f"env; cat {program.home}/notes"}))

    skills = program.project / ".yao/assistants/a/skills"
    write_skill(skills, "apple")
    program.env["CTX_SKILLS_DIR"] = str(skills)
    program.home.mkdir()
    (program.home / "notes").write_text("private words")
    answer = program.answer("Look around.", planned(plan))
    assert f"CTX_SKILLS_DIR={skills}\n" in answer
    assert "dummy-key" not in answer and "private words" not in answer


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--max-turns", "2"], 1, "turn-limit"),
        (["--header", "locate"], 2, "located"),
        (["--base-url", "http://127.0.0.1:1/v1"], 2, "compat/"),
    ],
)
def test_without_an_answer_nothing_is_printed(program, options, code, message):
    done = program.run("Go", lambda request: Call("Bash", {"command": "true"}), *options)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
