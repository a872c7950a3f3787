"""Plays labelled trajectories of public skills through `skilltrial run`, and compares each grade with its label.

benchmarks/trajectories/README.md describes the files. A stand-in server plays the model; the commands really run.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

import skilltrial
import yaml
from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from pydantic import BaseModel, Field, ValidationError, model_validator
from skilltrial.agent.scripted.exchange import Answer, Call, ModelOutput, Request
from skilltrial.agent.scripted.models import careful
from skilltrial.agent.scripted.server import ScriptedServer
from skilltrial.agent.trace import Message, ToolUse
from skilltrial.causes import Cause
from skilltrial.harness.record import Outcome, Record
from skilltrial.harness.store import Store

TRAJECTORIES = Path(__file__).parent / "trajectories"
MOST_FALSE_FAILURES, FEWEST_RIGHT_CAUSES = 0.01, 0.95


# The format


class Strict(BaseModel, extra="forbid"):
    """A part of a trajectory file, in which a misspelt key is an error."""


class Turn(Strict):
    """One reply of the model. Without a call, it ends the model's turn in the conversation."""

    say: str = ""
    run: str | list[str] = Field([])
    call: dict[str, dict[str, Any]] | list[dict[str, dict[str, Any]]] = Field([])
    stop: Literal["complete", "refused", "output-limit"] = "complete"

    @property
    def calls(self) -> list[Call]:
        commands = [self.run] if isinstance(self.run, str) else self.run
        others = [self.call] if isinstance(self.call, dict) else self.call
        return [Call("Bash", {"command": command}) for command in commands] + [
            Call(name, arguments) for other in others for name, arguments in other.items()
        ]


class Label(Strict):
    """What a careful reader says of a trajectory."""

    outcome: Outcome
    cause: Cause | None = None
    why: str

    @model_validator(mode="after")
    def _has_cause(self) -> Self:
        if (self.outcome == "pass") != (self.cause is None):
            raise ValueError("a pass has no cause, and any other outcome needs one")
        return self


class Trajectory(Strict):
    """A case, what the model does in it, and how that should be graded."""

    name: str = Field(pattern=r"^[\w-]+$")
    case: dict[str, Any]
    turns: list[Turn] = Field(min_length=1)
    label: Label | None = None


class SkillFile(Strict):
    """The trajectories of one skill."""

    repository: str = Field(pattern=r"^\w[\w.-]*/[\w.-]+$")
    commit: str = Field(pattern=r"^[0-9a-f]{40}$")
    path: PurePosixPath
    settings: dict[str, Any] = Field({})
    evals: dict[str, str] = Field({})
    trajectories: list[Trajectory]

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({each.name for each in self.trajectories}) < len(self.trajectories):
            raise ValueError("two trajectories have the same name")
        return self


class Unplayable(Exception):
    """A file or a checkout needs a fix before its trajectories can be played."""


# Playing the model


def _find(text: str, pattern: str) -> str:
    if not (found := re.search(pattern, text)):
        raise ValueError(f"{pattern!r} is not in {text[:300]!r}")
    return found[found.lastindex or 0]


def _merged(mapping: dict[str, Any]) -> dict[str, Any]:
    """Applies YAML's `<<`, which the loader that keeps every value as text leaves as a key."""
    sources = mapping.get("<<", [])
    merged = {key: value for key, value in mapping.items() if key != "<<"}
    for source in sources if isinstance(sources, list) else [sources]:
        merged = _merged(source) | merged
    return merged


# Only {{ }} is special, since shell commands and Python hold {# and {%.
TEMPLATES = SandboxedEnvironment(
    block_start_string="\0%", comment_start_string="\0#", undefined=StrictUndefined, keep_trailing_newline=True
)
TEMPLATES.filters |= {
    "find": _find,
    "json": json.loads,
    "number": lambda value: Decimal(str(value).replace(",", "")),
    "commas": lambda value, decimals=None: format(Decimal(str(value)), "," if decimals is None else f",.{decimals}f"),
}


@dataclass
class Player:
    """The stand-in model. A note in the system message tells it the trajectory and the trial's variables."""

    file: SkillFile
    variables: dict[str, dict[str, str]] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def note(trajectory: Trajectory) -> str:
        variables = "".join(
            f"<var {name}>{{{{{name}}}}}</var>" for name in _merged(_merged(trajectory.case).get("vars", {}))
        )
        return f"{trajectory.case.get('system', '')}\n<trajectory {trajectory.name}>{variables}"

    def __call__(self, request: Request) -> ModelOutput:
        system = request.text("system")
        trajectory = next((each for each in self.file.trajectories if f"<trajectory {each.name}>" in system), None)
        if trajectory is None:
            return careful(request)  # the preflight
        variables = self.variables[trajectory.name] = dict(re.findall(r"(?s)<var (\w+)>(.*?)</var>", system))
        outputs = [result.text.strip() for result in request.results]
        known = {"skill": f".claude/skills/{self.file.path.name}", "outputs": outputs, "output": "".join(outputs[-1:])}
        index = min(sum(turn.role == "assistant" for turn in request.turns), len(trajectory.turns) - 1)
        turn = trajectory.turns[index]

        def filled(value: Any) -> Any:
            return TEMPLATES.from_string(value).render(known | variables) if isinstance(value, str) else value

        try:
            calls = [Call(call.name, {k: filled(v) for k, v in call.arguments.items()}) for call in turn.calls]
            return Answer(filled(turn.say), tuple(calls), turn.stop)
        except Exception as error:  # a template can raise anything
            self.faults[trajectory.name] = f"turn {index + 1} cannot be filled in: {error!r}"
            return ""


@dataclass(frozen=True)
class Played:
    """A trajectory, and the trial that played it."""

    name: str
    label: Label | None
    record: Record
    variables: dict[str, str]
    fault: str


def play(path: Path, checkouts: Path, only: str, server: ScriptedServer) -> Iterator[Played]:
    """Runs those of a file's trajectories whose names fit `only`, as one run of their skill."""
    document = yaml.compose(text := path.read_text(encoding="utf-8"), yaml.BaseLoader)
    file = SkillFile.model_validate(yaml.load(text, yaml.BaseLoader))
    chosen = {each.name: each for each in file.trajectories if fnmatchcase(each.name, only)}
    if not chosen:
        return
    server.models["player"] = player = Player(file)
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        skill = root / "skills" / file.path.name
        for name in {skill.name, *(name for each in chosen.values() for name in each.case.get("siblings", ()))}:
            _export(file, file.path.with_name(name), checkouts, skill.with_name(name))
        (skill / "evals").mkdir()
        for name, content in (file.evals | {"trials.yaml": (suite := _suite(document, file, only))}).items():
            (skill / "evals" / name).write_text(content, encoding="utf-8")
        settings = _mapping({"skills": _mapping({skill.name: _child(document, "settings") or _mapping({})})})
        (config := root / "skilltrial.yaml").write_text(
            yaml.serialize(settings, Dumper=yaml.BaseDumper), encoding="utf-8"
        )
        try:
            options = {"trials": 1, "seed": 1, "concurrency": 4, "config": config, "store": root / "runs"}
            results = skilltrial.run(skill, model="compat/player", base_url=server.url, **options)
        except skilltrial.SkilltrialError as error:
            raise Unplayable(_with_its_line(str(error), suite)) from None
        with Store(root / "runs") as store:
            records = {row["case"]: store.record(row["id"]) for row in results.trials.to_dict("records")}
    for name, trajectory in chosen.items():
        if name not in records:
            raise Unplayable(f"{name} was not run: {results.notes or results.verdict}")
        variables, fault = player.variables.get(name, {}), player.faults.get(name, "")
        yield Played(f"{path.stem}/{name}", trajectory.label, records[name], variables, fault)


def _export(file: SkillFile, path: PurePosixPath, checkouts: Path, target: Path) -> None:
    """Writes out a skill as it was at the file's commit, without its own evals."""
    checkout = checkouts / file.repository
    if not checkout.is_dir():
        raise Unplayable(f"{checkout} is missing. Run: git clone https://github.com/{file.repository} {checkout}")
    archive = subprocess.run(["git", "-C", checkout, "archive", f"{file.commit}:{path}"], capture_output=True)
    if archive.returncode:
        raise Unplayable(f"{checkout} has no {path} at {file.commit}. Check the path, or fetch that commit.")
    target.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", target], input=archive.stdout, check=True)
    shutil.rmtree(target / "evals", ignore_errors=True)


def _suite(document: Any, file: SkillFile, only: str) -> str:
    """The cases as a trials.yaml. They are moved as YAML nodes, so each value keeps its spelling and its quotes."""
    cases = []
    for trajectory, node in zip(file.trajectories, _child(document, "trajectories").value, strict=True):
        written = {key.value: value for key, value in _child(node, "case").value}
        added = {"name": trajectory.name, "system": Player.note(trajectory)}
        added = {key: yaml.ScalarNode("tag:yaml.org,2002:str", text, style='"') for key, text in added.items()}
        cases += [_mapping(written | added)] if fnmatchcase(trajectory.name, only) else []
    suite = _mapping({"cases": yaml.SequenceNode("tag:yaml.org,2002:seq", cases)})
    return yaml.serialize(suite, Dumper=yaml.BaseDumper, allow_unicode=True, width=10_000)


def _child(mapping: Any, name: str) -> Any:
    return next((value for key, value in mapping.value if key.value == name), None)


def _mapping(children: dict[str, Any]) -> Any:
    pairs = [(yaml.ScalarNode("tag:yaml.org,2002:str", key), value) for key, value in children.items()]
    return yaml.MappingNode("tag:yaml.org,2002:map", pairs)


def _with_its_line(message: str, suite: str) -> str:
    """Quotes the line of the suite that an error names, since the writer never sees that file."""
    return re.sub(r"\S*trials\.yaml:(\d+)", lambda at: f"at `{suite.splitlines()[int(at[1]) - 1].strip()}`", message)


# Showing what happened


def show_transcript(played: Played) -> None:
    """Prints what was said and what the commands printed, and nothing of the grade."""
    print(f"\n=== {played.name}")
    for name, value in played.variables.items():
        print(_block(f"{name} =", value))
    trace = played.record.trace
    for step in trace.steps:
        if isinstance(step, ToolUse):
            print(_block(f"{step.name}:", step.arguments.get("command") or json.dumps(step.arguments)))
            print(_block("  ->", "(the skill's body)" if step.name == "Skill" and not step.failed else step.output))
        elif not isinstance(step, Message):
            print(f"(loaded {step.name})")
        elif step.role != "system":
            print(_block(f"{step.role}:", step.text, limit=300 if step.role == "user" else 3000))
    if not trace.steps:
        print(f"The agent never started: {played.record.detail}")


def _block(title: str, text: str, limit: int = 3000) -> str:
    text = text if len(text) <= limit else f"{text[: limit // 2]}\n[...]\n{text[-limit // 2 :]}"
    return f"{title} {textwrap.indent(text.strip(), '     ').lstrip()}"


def show_score(all_played: list[Played]) -> bool:
    """Prints each miss and the totals. Returns whether the targets are met."""
    pairs = [(played, played.label, played.record) for played in all_played if played.label]
    misses = Counter[str]()
    for played, label, record in pairs:
        if record.cause == Cause.UNCLEAR_ANSWER != label.cause:
            miss = "Cannot tell"
        elif record.outcome != label.outcome:
            miss = {"pass": "False pass", "fail": "False failure", "error": "Error"}[record.outcome]
        elif (record.cause or None) != label.cause:
            miss = "Wrong cause"
        else:
            continue
        misses[miss] += 1
        print(f"{miss}: {played.name}")
        print(_block("  labelled", f"{label.cause or label.outcome}: {label.why}"))
        print(_block("  graded  ", f"{record.cause or record.outcome}: {record.detail or record.trace.answer}"), "\n")

    right = sum(label.outcome == "pass" for _, label, _ in pairs)
    not_failures = sum(label.outcome != "fail" for _, label, _ in pairs)
    with_cause = sum(record.outcome == label.outcome != "pass" for _, label, record in pairs)
    right_causes = with_cause - misses["Wrong cause"]
    print(f"{len(pairs)} model-labelled trajectories, played by a scripted model")
    print(f"False passes    {_share(misses['False pass'], len(pairs) - right)} that should not pass")
    print(f"False failures  {_share(misses['False failure'], not_failures)} that should not fail")
    unclear = sum(label.outcome == "pass" and record.cause == Cause.UNCLEAR_ANSWER for _, label, record in pairs)
    print(f"Cannot tell     {_share(misses['Cannot tell'], len(pairs))}, and {unclear} of those should pass")
    print(f"Other errors    {_share(misses['Error'], len(pairs))}, where the label is a pass or a failure")
    print(f"Right causes    {_share(right_causes, with_cause)} that rightly did not pass")
    return (
        not (misses["False pass"] or misses["Error"])
        and misses["False failure"] <= MOST_FALSE_FAILURES * not_failures
        and right_causes >= FEWEST_RIGHT_CAUSES * with_cause
    )


def _share(part: int, whole: int) -> str:
    return f"{part} ({part / (whole or 1):.1%}) of {whole}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="trajectory files; by default, all of them")
    parser.add_argument("--checkouts", type=Path, required=True, help="a folder of clones, each at OWNER/NAME")
    parser.add_argument("--only", default="*", help="only the trajectories with this name, which takes wildcards")
    parser.add_argument("--play", action="store_true", help="show what happened, and no grade")
    arguments = parser.parse_args()

    played: list[Played] = []
    problems = []
    with ScriptedServer().in_thread() as server:
        for path in arguments.files or sorted(TRAJECTORIES.glob("*.yaml")):
            try:
                played += play(path, arguments.checkouts, arguments.only, server)
            except (Unplayable, OSError, ValidationError, yaml.YAMLError) as error:
                problems.append(f"{path}: {error}")
    problems += [f"{each.name}: {each.fault}" for each in played if each.fault]
    if not played and not problems:
        problems.append(f"No trajectory is called {arguments.only}.")

    met = True
    if arguments.play:
        for each in played:
            show_transcript(each)
    else:
        problems += [f"{each.name}: has no label, so it was not scored" for each in played if not each.label]
        met = show_score([each for each in played if not each.fault])
    sys.stdout.flush()
    for problem in problems:
        print(f"\n{problem}", file=sys.stderr)
    return 2 if problems else int(not met)


if __name__ == "__main__":
    sys.exit(main())
