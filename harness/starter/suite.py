"""Lays out the first suite. A case that correct work could fail is left out, or written as a comment to finish."""

import os
import re
import shlex
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from posixpath import basename, splitext
from typing import Any

import yaml
from skilltrial.errors import InputError

from ...agent.skills.discovery import find_skill_folders
from ...agent.skills.skill import Skill, is_skill_file, load_skill
from ...fixtures.tree import File, Tree, under
from ..instructions import command_for, is_script, named_scripts
from ..skills.folders import read_tree
from ..skills.reader import SnapshotReader
from ..skills.targets import EXAMPLES, Source, source_at
from ..wording import listed
from .prompts import near_misses, requests_for
from .scripts import Call, Script

MOST_SCRIPTS = 3
MOST_REQUESTS = 3
MOST_NEAR_MISSES = 3

_INTRODUCTION = """\
# A first suite. No case here knows a right answer yet: `skilltrial lint` names those that are too weak.
cases:
"""
_WORKED_CASE = """\
  # A case that knows its answer generates the input, and computes the answer from that:
  # - name: total
  #   prompt: What do the amounts in input.csv add up to?
  #   files:
  #     input.csv: {generate: csv, columns: {amount: {generate: integer}}}
  #   expect:
  #     - number: {sum: amount, in: input.csv}   # or {python: oracle.py:FUNCTION}
  #     - rubric: The answer names the file.     # for prose; needs --judge
"""


def start(folder: Path) -> tuple[Path, list[str]]:
    """Writes the suite, and returns the skill's folder with the files written in it."""
    folder = folder.parent if is_skill_file(folder.name) else folder
    try:
        if folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
            files = _suite_for(folder)
        else:
            folder, files = _example(folder)
        if taken := next((folder / path for path in files if os.path.lexists(folder / path)), None):
            raise InputError(f"{taken}: already exists, and was left as it is. Move it away first.")
        for path, file in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).touch(0o777 if file.executable else 0o666, exist_ok=False)
            (folder / path).write_bytes(file.content)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name a folder that you can write in.") from error
    return folder, list(files)


def _example(folder: Path) -> tuple[Path, Tree]:
    """Copies the example under the folder's name, or inside a folder that cannot be a skill's."""
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", folder.name) or folder.resolve() == Path.cwd():
        folder /= "apple"
    files = read_tree(EXAMPLES / "checksum" / "apple").items()
    return folder, {path: f._replace(content=f.content.replace(b"apple", folder.name.encode())) for path, f in files}


def _suite_for(folder: Path) -> Tree:
    evals = next((name for name in sorted(os.listdir(folder)) if name.lower() == "evals"), "evals")
    for link in filter(Path.is_symlink, [folder / evals, folder / evals / "inputs", *folder.glob(f"{evals}/inputs/*")]):
        raise InputError(f"{link}: is a link, and nothing is written through one. Make it a folder.")
    for path in (folder / evals).glob("*"):
        if path.name.lower() in ("trials.yaml", "trials.yml"):
            raise InputError(f"{path}: already exists, and was left as it is. Edit it, or move it away first.")
    samples: Tree = {}
    if (source := source_at(folder)) and not source.is_skill:
        cases = list(_plugin_cases(source))
    else:
        skill, files = load_skill(folder), read_tree(folder, skip=lambda path: path == folder / evals)
        cases = list(_script_cases(skill, files, samples))
        cases += _trigger_cases(skill, _neighbours(skill, source)) if skill.model_invocable else []
        if not any(re.search(r"(?m)^  - ", case) for case in cases):  # a suite needs one case
            cases.insert(0, _loads("loads", _invocation(skill)))
    text = _INTRODUCTION + "\n".join([*cases, _WORKED_CASE])
    return under(evals, {"trials.yaml": File(text.encode())} | samples)


def _plugin_cases(plugin: Source) -> Iterator[str]:
    commands = list(SnapshotReader().snapshot(plugin, evals={}).siblings)
    if not commands:
        raise InputError(f"{plugin.folder}: has no skill or command to write a case for. Add one first.")
    return (_loads(name, f"/{name}") for name in commands[:5])


def _loads(name: str, prompt: str) -> str:
    case = {"name": name, "prompt": prompt, "expect": [{"skill_loaded": True}]}
    return _written(case, "Add a task to the prompt, and a check on its result.")


def _script_cases(skill: Skill, files: Tree, samples: Tree) -> Iterator[str]:
    """Yields a case for each of the first scripts, and adds the inputs that they copy to `samples`."""
    paths = sorted(named_scripts(files), key=lambda path: skill.body.find(basename(path)))
    yield from _unnamed_scripts(skill, files, paths)
    scripts = [Script(path, files, skill.body) for path in paths[:20]]
    calls = [(script, *_call_of(skill, script)) for script in scripts if script.is_program]
    names: set[str] = set()
    for script, call, prompt in sorted(calls, key=lambda found: bool(found[1].lacking))[:MOST_SCRIPTS]:
        name = splitext(basename(script.path))[0].replace("_", "-")
        name = script.path if name in names else name
        names.add(name)
        check = {"script_ran": script.path} | (
            {"succeeded": True} if call.should_work and not script.exits_on_findings else {}
        )
        inputs = {"vars": call.variables, "from_skill": call.from_skill, "files": call.files}
        case = {
            "name": name,
            "prompt": prompt,
            **{key: part for key, part in inputs.items() if part},
            "expect": [check],
        }
        if script.imports:
            call.lacking.append(f"the packages for {', '.join(script.imports)}, under skills: in skilltrial.yaml")
        samples |= {path: File(text.encode()) for path, text in call.samples.items()}
        if call.lacking:
            yield _written(case, f"To use this case, add: {'; '.join(call.lacking)}.", is_ready=False)
        else:
            yield _written(case, "Ask as a user would, and add a check on the result.")


def _unnamed_scripts(skill: Skill, files: Tree, named: list[str]) -> Iterator[str]:
    """Yields a case to finish for the scripts that the body does not lead a model to."""
    others = [path for path, file in sorted(files.items()) if is_script(path, file) and path not in named]
    if programs := [path for path in others[:100] if Script(path, files, skill.body).is_program]:
        command = command_for(f"$CTX_SKILLS_DIR/{skill.folder.name}/{programs[0]}")
        check = {"equals": "WHAT IT SHOULD PRINT", "command": _printable(f"{command} ARGUMENTS")}
        case = {"name": "script-alone", "prompt": 'Reply with only "ready".', "expect": [check]}
        comment = f"SKILL.md does not name {listed(programs)}. A check can run a script itself, with any model."
        yield _written(case, comment, is_ready=False)


def _call_of(skill: Skill, script: Script) -> tuple[Call, str]:
    """Returns a script's call, and a prompt that leaves the agent no choice but to make it."""
    handed_on = re.search(rf"{re.escape(basename(script.path))}[^\n`]*\$(?:ARGUMENTS|\d|[a-z])", skill.body)
    if handed_on and (names := _argument_names(skill)):
        call = Call()
        for name in names:
            script.add_argument(call, name)
        return call, f"{_invocation(skill)} {_joined(call.words)}"
    call = script.call()
    return call, f"{_invocation(skill)} Run `{_joined([script.path, *call.words])}` and tell me the result."


def _joined(words: list[str]) -> str:
    return " ".join(word if word.startswith("{{") else shlex.quote(word) for word in words)


def _invocation(skill: Skill) -> str:
    by_slash = skill.user_invocable and not re.search(r"\s", skill.name)
    return f"/{skill.name}" if by_slash else f"Use the {skill.name} skill."


def _argument_names(skill: Skill) -> list[str]:
    hint = str(skill.document.fields.get("argument-hint", ""))
    return list(skill.argument_names or re.findall(r"[\[<]([^\]>-][^\]>]*)", hint))


def _trigger_cases(skill: Skill, neighbours: list[Skill]) -> Iterator[str]:
    requests = requests_for(skill)[:MOST_REQUESTS]
    for number, request in enumerate(requests, 1):
        comment = "These only echo the description, which proves nothing. Reword each as your users would type it."
        case = {"name": f"fires-{number}", "prompt": request, "trigger": True}
        yield _written(case, comment * (number == 1), is_ready=False)
    if not requests:
        case = {"name": "fires", "prompt": "WHAT A USER WOULD TYPE", "trigger": True}
        yield _written(case, "The description does not say when to use the skill in words to borrow.", is_ready=False)
    misses = list(islice(near_misses(skill, neighbours), MOST_NEAR_MISSES))
    for number, (prompt, owner) in enumerate(misses, 1):
        comment = f"A near miss, which belongs to {owner}." if owner else "The description rules this out."
        yield _written({"name": f"stays-out-{number}", "prompt": prompt, "trigger": False}, comment)
    if not misses:
        case = {"name": "stays-out", "prompt": "A REQUEST", "trigger": False}
        yield _written(
            case, "Add a near miss: it shares words with the skill, but needs something else.", is_ready=False
        )


def _neighbours(skill: Skill, source: Source | None) -> list[Skill]:
    """Loads the skills that a trigger case installs beside this one."""
    plugin = source and source.plugin
    neighbours = []
    for folder in find_skill_folders(plugin.root) if plugin else sorted(skill.folder.parent.iterdir()):
        with suppress(InputError):
            neighbours += [load_skill(folder)] if folder != skill.folder else []
    return neighbours


def _written(case: dict[str, Any], comment: str, *, is_ready: bool = True) -> str:
    """Writes a case below its comment. One that is not ready is a comment too."""
    fields = {key: _printable(value) if isinstance(value, str) else value for key, value in case.items()}
    style = None if "expect" in case else False
    text = yaml.safe_dump([fields], sort_keys=False, default_flow_style=style, allow_unicode=True, width=10_000)
    remark = "".join(f"  # {line}\n" for line in textwrap.wrap(_printable(comment), 110))
    return remark + textwrap.indent(text, "  " if is_ready else "  # ")


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))
