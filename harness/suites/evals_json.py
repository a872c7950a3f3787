"""Reads `evals/evals.json` and trigger sets, in the dialects of the tools that write them."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, model_validator
from skilltrial.errors import FixtureError, InputError

from ...agent.skills.skill import BOOLEANS
from ...fixtures.spec import SafePath, suggest
from ...fixtures.tree import Tree, inside, part_at
from ..instructions import instructions
from ..userfiles import one_or_many
from .case import Case, Suite
from .imported_files import Omissions, located, read_data

_ENTRY_LISTS = ("evals", "cases", "tests", "test_cases", "queries")
_PROMPT_LISTS = dict.fromkeys(("should_trigger", "should_trigger_prompts", "positive"), True) | dict.fromkeys(
    ("should_not_trigger", "should_not_trigger_prompts", "negative"), False
)
_STATEMENT_KEYS = ("text", "assertion", "description", "criteria", "check")
_COMMENT_KEYS = {"$schema", "skill_name", "skill", "kind", "version", "description", "notes", "note", "comment"} | {
    *("tags", "category", "reason", "rationale", "confidence")
}
"""Keys that ask for nothing."""

_MOUNTED_INPUTS = "/workspace/input"
"""Where NVIDIA's evaluator puts `evals/files/`."""

_Items = Annotated[list[str | dict[str, Any]], BeforeValidator(one_or_many)]


class Entry(BaseModel, extra="allow", coerce_numbers_to_str=True, str_strip_whitespace=True):
    """One case as it is written, under each name that its keys go by."""

    id: str = ""
    name: str = Field("", validation_alias=AliasChoices("name", "eval_name"))
    prompt: str = Field(min_length=1, validation_alias=AliasChoices("prompt", "question", "query"))
    expected_output: str = Field("", validation_alias=AliasChoices("expected_output", "ground_truth"))
    """A description of success, never a value to compare."""
    assertions: _Items = []
    expectations: _Items = []
    expected_behavior: _Items = []
    files: _Items = []
    stage_files: bool = True
    """Accepted and ignored. Files always go in the project, as the agent can read nothing outside it."""
    should_trigger: bool | None = None
    force_skill_invocation: bool | None = None
    expected_skill: str | None = None
    """The skill that should load. Null, where it is written, means that none should."""
    expected_script: str = ""

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, entry: Any) -> Any:
        if not isinstance(entry, dict):
            raise ValueError('should be an object, such as {"prompt": "...", "assertions": ["..."]}')
        return {key: value for key, value in _lower_keys(entry).items() if value is not None or key == "expected_skill"}

    @property
    def case_name(self) -> str:
        """Its id and name, or else its prompt's first words and digest.

        It never depends on position, so adding an entry leaves the others' names as they were.
        """
        if self.name or self.id:
            label = f"eval-{number}" if (number := self.id.removesuffix(".0")).isdigit() else self.id
            return " ".join(f"{label} {self.name}".replace("/", " ").split())[:200]
        prompt = unicodedata.normalize("NFKC", self.prompt)
        words = re.sub(r"\W+", "-", prompt.lower())[:40].strip("-")
        return f"{words}-{hashlib.sha256(prompt.encode()).hexdigest()[:6]}"

    @property
    def loads(self) -> bool | None:
        """Whether a skill should load, if the entry says."""
        if self.should_trigger is None and "expected_skill" in self.model_fields_set:
            return bool(self.expected_skill)
        return self.should_trigger


@dataclass
class EvalsReader:
    """Converts one file's entries to cases."""

    name: str
    evals: Tree
    skill: Tree
    origin: str
    omissions: Omissions = field(default_factory=Omissions)

    def read(self, path: str) -> Suite:
        filename, suite = f"{self.origin}/evals/{path}", Suite(files=[path])
        entries = list(self._entries(read_data(self.evals[path].content, filename), filename))
        for number, written in enumerate(entries, 1):
            with located(f"{filename}: entry {number}"):
                case = self._case(Entry.model_validate(written))
                if case and suite.cases.setdefault(case.name, case) != case:
                    raise FixtureError(f"an earlier entry is also '{case.name}'. Give each its own id")
        suite.warnings = self.omissions.sentences(f"evals/{path}")
        if not entries:
            suite.warnings.append(f"evals/{path}: holds no cases. List them under 'evals'.")
        return suite

    def _entries(self, document: Any, filename: str) -> Iterator[Any]:
        if not isinstance(document, list | dict):
            raise InputError('should be a list of cases, or an object with one under "evals".', file=filename)
        for key, value in _lower_keys(document).items() if isinstance(document, dict) else [("evals", document)]:
            if key in _ENTRY_LISTS and isinstance(value, list):
                yield from value
            elif key in _PROMPT_LISTS and isinstance(value, list):
                for item in value:
                    yield (item if isinstance(item, dict) else {"prompt": item}) | {
                        "should_trigger": _PROMPT_LISTS[key]
                    }
            elif key not in _COMMENT_KEYS:
                self.omissions.add("top level", f"the key '{key}' is not read. Cases are a list under 'evals'.")

    def _case(self, entry: Entry) -> Case | None:
        name = entry.case_name
        for key in sorted(set(entry.model_extra or ()) - _COMMENT_KEYS):
            self.omissions.add(name, f"the key '{key}' is not read. {suggest(key, Entry.model_fields)}")
        inputs, paths = self._inputs(entry)
        prompt = entry.prompt.replace(_MOUNTED_INPUTS, "input")
        if unmentioned := [path for path in paths if path not in prompt]:
            prompt += f"\n\nInput files: {', '.join(unmentioned)}"
        sibling = entry.expected_skill if entry.expected_skill != self.name else None
        fields: dict[str, Any] = {"name": name, "prompt": prompt, **inputs}
        checks = list(self._checks(entry))
        if not checks and entry.loads is None:
            self.omissions.add(name, "not run, as nothing is checked. Add 'assertions' or 'expected_output'.")
            return None
        if not checks and not sibling and not prompt.startswith("/"):
            fields["trigger"] = entry.loads
        else:
            if entry.loads is not None:
                checks.append({"skill_loaded": (entry.loads and sibling) or entry.loads})
            fields |= {"expect": checks, "siblings": [sibling] if sibling and self.skill else []}
            forced = entry.loads is None if entry.force_skill_invocation is None else entry.force_skill_invocation
            if forced and self.skill and not prompt.startswith("/"):
                fields |= {"prompt": self._with_skill(prompt), "task": prompt}
        return Case.model_validate(fields, context={"evals": self.evals})

    def _with_skill(self, prompt: str) -> str:
        """Makes the prompt invoke the skill.

        It asks in words where a model may load the skill, since a slash command would split the prose into arguments.
        """
        flag = str(instructions(self.skill).fields.get("disable-model-invocation"))
        return f"/{self.name} {prompt}" if BOOLEANS.get(flag.lower()) else f"Use the {self.name} skill.\n\n{prompt}"

    def _checks(self, entry: Entry) -> Iterator[dict[str, Any]]:
        written = [*entry.assertions, *entry.expectations, *entry.expected_behavior]
        statements = [text for item in written if (text := self._statement(entry, item))]
        for text in statements:
            yield {"rubric": text, "label": text, "of": "all", "reference": entry.expected_output or None}
        if entry.expected_output and not statements:
            rubric = f"The work fits this description: {entry.expected_output}"
            yield {"rubric": rubric, "label": "expected_output", "of": "all"}
        if entry.expected_script:
            yield {"script_ran": entry.expected_script}

    def _statement(self, entry: Entry, item: str | dict[str, Any]) -> str:
        if isinstance(item, str):
            return item
        fields = _lower_keys(item)
        key = next((key for key in _STATEMENT_KEYS if isinstance(fields.get(key), str)), None)
        if key is None:
            self.omissions.add(entry.case_name, f"{json.dumps(item):.200} is not checked. Give it a 'text' in words.")
            return ""
        for other in sorted(fields.keys() - {key, "id", "name"} - _COMMENT_KEYS):
            self.omissions.add(entry.case_name, f"an assertion's '{other}' is not read: a judge grades its '{key}'.")
        return fields[key].strip()

    def _inputs(self, entry: Entry) -> tuple[dict[str, Any], list[str]]:
        """The case's fields for the entry's input files, and the paths of those files.

        Each file goes where the entry names it. Tools differ on whether that starts at the skill or at `evals/`.
        """
        files: dict[str, Any] = {}
        from_skill = []
        for item in entry.files:
            if isinstance(item, dict):
                if not all(isinstance(item.get(key), str) for key in ("path", "content")):
                    raise FixtureError("files: each should be a path, or an object with 'path' and 'content'")
                files[item["path"]] = item["content"]
                continue
            path = SafePath(item)
            sources = (path.removeprefix("evals/"), path, f"files/{path}")
            if source := next((s for s in sources if part_at(s, self.evals)), None):
                files[path] = {"copy": source}
            else:
                from_skill.append(path)
        mounted = _MOUNTED_INPUTS in entry.prompt or ("expected_skill" in entry.model_fields_set and not entry.files)
        if mounted and inside("files", self.evals):
            files["input"] = {"copy": "files"}
        return {"files": files, "from_skill": from_skill}, [*files, *from_skill]


def _lower_keys(entry: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in entry.items()}
