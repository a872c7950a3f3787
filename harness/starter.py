"""Writes a first suite from what a skill holds, for `init`."""

import os
import re
from collections.abc import Iterator
from json import dumps
from pathlib import Path

from skilltrial.errors import InputError

from ..agent.skills.skill import Skill, is_skill_file, load_skill
from ..fixtures.tree import File, Tree
from .instructions import named_scripts
from .skills.folders import read_tree
from .skills.reader import SnapshotReader
from .skills.targets import EXAMPLES, Source, source_at

_WISH = re.compile(r"\b(?:wants?|needs?|asks?|asked|(?<=use this skill)|(?<=\buse)) to ([^;:(\"]+)", re.IGNORECASE)
_ACTIVITY = re.compile(r"\bwhen (\w+ing [^;:(\"]+)", re.IGNORECASE)
_FILE_WORD = re.compile(r"(?<![a-z])(file(name)?|path|input|csv|json|log)(?![a-z])")
_FILES = {
    "csv": "{generate: csv, columns: {name: {generate: word}, amount: {generate: integer}}}",
    "json": "{generate: json, fields: {name: {generate: word}, amount: {generate: integer}}}",
}

_INTRODUCTION = """\
# Each trial generates new data, so there is no answer to memorise. Check this file with `skilltrial lint`.
cases:
"""
_WORKED_CASE = """\
  # Nothing above checks that an answer is right. Start from this, with a task that your skill does:
  # - name: total
  #   prompt: What do the amounts in input.csv add up to?
  #   files:
  #     input.csv: {generate: csv, columns: {amount: {generate: integer}}}
  #   expect:
  #     - number: {sum: amount, in: input.csv}   # computed from this trial's data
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
    if (folder / evals).is_symlink():
        raise InputError(f"{folder / evals}: is a link, and nothing is written through one. Make it a folder.")
    for path in (folder / evals).glob("*"):
        if path.name.lower() in ("trials.yaml", "trials.yml"):
            raise InputError(f"{path}: already exists, and was left as it is. Edit it, or move it away first.")
    if (source := source_at(folder)) and not source.is_skill:
        cases = _plugin_cases(source)
    else:
        cases = _cases(load_skill(folder), named_scripts(read_tree(folder, skip=lambda path: path == folder / evals)))
    text = _INTRODUCTION + "\n".join([*cases, _WORKED_CASE])
    return {f"{evals}/trials.yaml": File(text.encode())}


def _plugin_cases(plugin: Source) -> Iterator[str]:
    commands = list(SnapshotReader().snapshot(plugin, evals={}).siblings)
    if not commands:
        raise InputError(f"{plugin.folder}: has no skill or command to write a case for. Add one first.")
    for name in commands[:5]:
        yield f"  - name: {_quoted(name)}\n    prompt: {_quoted(f'/{name}')}\n    expect:\n      - max_turns: 10\n"


def _cases(skill: Skill, scripts: list[str]) -> Iterator[str]:
    if scripts:
        first, *others = sorted(scripts, key=lambda path: skill.body.find(path.rpartition("/")[2]))
        yield (
            "  # Give it the words and files that should lead to this script.\n"
            + _invocation("runs-its-script", skill)
            + f"      - {{script_ran: {_quoted(first)}, succeeded: true}}\n"
            + "".join(f"      # - script_ran: {_quoted(other)}\n" for other in others[:3])
        )
    elif not skill.model_invocable:
        yield _invocation("finishes", skill) + "      - max_turns: 10\n"
    if skill.model_invocable:
        yield (
            "  # These words come from the description, which makes it easy. Put in what a user would type.\n"
            f"  - name: fires-when-asked\n    prompt: {_quoted(_request(skill))}\n    trigger: true\n"
        )
        yield (
            "  # A near miss tells more: a request that shares words with the skill, but needs something else.\n"
            "  - name: stays-out-otherwise\n    prompt: How many minutes are there in a week?\n    trigger: false\n"
        )


def _invocation(name: str, skill: Skill) -> str:
    """A case up to its checks, with a generated file or word for each argument."""
    words, variables, files = [], [], []
    for argument in _arguments(skill):
        if _FILE_WORD.search(argument):
            suffix = next((suffix for suffix in _FILES if suffix in f"{argument} {skill.description.lower()}"), "txt")
            words.append(f"{argument}.{suffix}")
            files.append(f"      {words[-1]}: {_FILES.get(suffix, '{generate: text}')}\n")
        else:
            words.append(f"{{{{{argument}}}}}")
            variables.append(f"      {argument}: {{generate: word}}\n")
    by_slash = skill.user_invocable and not re.search(r"\s", skill.name)
    prompt = " ".join([f"/{skill.name}" if by_slash else f"Use the {skill.name} skill.", *words])
    sections = "".join(f"    {key}:\n{''.join(rows)}" for key, rows in (("vars", variables), ("files", files)) if rows)
    return f"  - name: {name}\n    prompt: {_quoted(prompt)}\n{sections}    expect:\n"


def _arguments(skill: Skill) -> list[str]:
    hint = str(skill.document.fields.get("argument-hint", ""))
    names = (
        skill.argument_names or re.findall(r"[\[<]([^\]>-][^\]>]*)", hint) or ["topic"] * ("$ARGUMENTS" in skill.body)
    )
    return list(
        dict.fromkeys(re.sub(r"^[^a-z]+", "", re.sub(r"\W+", "_", name.lower()))[:40] or "value" for name in names)
    )


def _request(skill: Skill) -> str:
    sentences = re.split(r"[.!?](?:\s+|$)", " ".join(f"{skill.when_to_use} {skill.description}".split()))
    for pattern, form in ((_WISH, "Help me {}."), (_ACTIVITY, "I am {}. Can you help?")):
        if found := next(filter(None, map(pattern.search, sentences)), None):
            return form.format(found[1].strip(" ,"))
    return f"I need help with this: {sentences[0] or skill.name}."


def _quoted(text: str) -> str:
    return dumps("".join(filter(str.isprintable, text)), ensure_ascii=False)
