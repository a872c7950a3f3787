"""Reads `evals/evals.json` and trigger sets, in the dialects of the tools that write them."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, model_validator
from skilltrial.errors import FixtureError, InputError

from ...agent.skills.skill import BOOLEANS, is_skill_file
from ...fixtures.spec import SafePath, suggest
from ...fixtures.tree import inside, part_at
from ..instructions import instructions
from ..userfiles import one_or_many
from .case import Case, Suite
from .eval_files import OUTSIDE, shown_path
from .imported_files import LeftOut, Omissions, SuiteSource, is_descriptive, located, may_decide, read_data

_ENTRY_LISTS = ("evals", "cases", "tests", "test_cases", "queries")
_PROMPT_LISTS = dict.fromkeys(("should_trigger", "should_trigger_prompts", "positive"), True) | dict.fromkeys(
    ("should_not_trigger", "should_not_trigger_prompts", "negative"), False
)
_STATEMENT_KEYS = ("text", "assertion", "description", "criteria", "check")
_EXACT_TYPE = re.compile(r"(?i).*(contains|regex|match|equals|exists).*|not[_-].*")
"""An assertion of such a type holds a value to compare, and no statement for a judge."""

_FOR_EVERY_CASE = re.compile(r"(global|shared|common|defaults?)[_.]")
_STATED = re.compile(r"assertions|expectations|(success_|acceptance_)?criteria")
_UNWANTED = re.compile(r"(should|must)_not(_do)?|anti_?patterns|forbidden_(behaviou?rs|actions)")
_CONTAINED = re.compile(r"(output|response|answer)_(not_)?contains|(should|must)_(not_)?contain")

_GUIDANCE = ("references", "scripts")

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
    skill: str = Field("", validation_alias=AliasChoices("skill", "skill_name"))
    """Which of a plugin's skills it is for."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, entry: Any) -> Any:
        if not isinstance(entry, dict):
            raise ValueError('should be an object, such as {"prompt": "...", "assertions": ["..."]}')
        return {key: value for key, value in _lower_keys(entry).items() if value is not None or key == "expected_skill"}

    @model_validator(mode="before")
    @classmethod
    def _list_of_one_skill(cls, entry: Any) -> Any:
        """Anthropic's guide to writing skills names a case's skill in a list."""
        match entry:
            case {"skills": [str(only)], **rest}:
                return {"skill": only} | rest
        return entry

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
    def statements(self) -> list[str | dict[str, Any]]:
        return [*self.assertions, *self.expectations, *self.expected_behavior]

    @property
    def loads(self) -> bool | None:
        """Whether a skill should load, if the entry says."""
        if self.should_trigger is None and "expected_skill" in self.model_fields_set:
            return bool(self.expected_skill)
        return self.should_trigger


@dataclass
class EvalsReader:
    """Converts one file's entries to cases. With `prefixed`, their names start with the file's."""

    source: SuiteSource
    path: str
    prefixed: bool = False
    omissions: Omissions = field(default_factory=Omissions)
    top_level: dict[str, Any] = field(default_factory=dict)
    """The keys beside the list of cases."""

    def read(self) -> Suite:
        place, suite = shown_path(self.path), Suite(files=[self.path])
        filename = f"{self.source.origin}/{place}"
        entries = list(self._entries(read_data(self.source.evals[self.path].content, filename), filename))
        for number, written in enumerate(entries, 1):
            with located(f"{filename}: entry {number}"):
                case = self._case(Entry.model_validate(written))
                if case and suite.cases.setdefault(case.name, case) != case:
                    raise FixtureError(f"an earlier entry is also '{case.name}'. Give each its own id")
        suite.warnings = self.omissions.sentences(place)
        if not entries:
            suite.warnings.append(f"{place}: holds no cases in a format that can be run. List them under 'evals'.")
        return suite

    def _entries(self, document: Any, filename: str) -> Iterator[Any]:
        if not isinstance(document, list | dict):
            raise InputError('should be a list of cases, or an object with one under "evals".', file=filename)
        keys = _lower_keys(document) if isinstance(document, dict) else {"evals": document}
        if keys.keys() & {"prompt", "question", "query"} and keys.keys().isdisjoint(_ENTRY_LISTS):
            keys = {"evals": [document]}
        for key, value in keys.items():
            if key in _ENTRY_LISTS and isinstance(value, list):
                yield from value
            elif key in _PROMPT_LISTS and isinstance(value, list):
                for item in value:
                    yield (item if isinstance(item, dict) else {"prompt": item}) | {
                        "should_trigger": _PROMPT_LISTS[key]
                    }
            elif key == "defaults" and isinstance(value, dict):
                self.top_level |= {f"{key}.{inner}": part for inner, part in _lower_keys(value).items()}
            else:
                self.top_level[key] = value
        for key, value in self.top_level.items():
            if not is_descriptive(key.removeprefix("defaults."), value) and not _for_every_case(key, value):
                self.omissions.add("top level", f"the key '{key}' is not read. Cases are a list under 'evals'.")

    def _case(self, entry: Entry) -> Case | None:
        name = f"{PurePosixPath(self.path).stem} {entry.case_name}"[:200] if self.prefixed else entry.case_name
        for key, value in sorted((entry.model_extra or {}).items()):
            if not is_descriptive(key, value) and not _plain_checks(key, value):
                self.omissions.add(name, f"the key '{key}' is not read. {suggest(key, Entry.model_fields)}")
        checks: list[Any] = list(self._checks(entry))
        left_out = self._left_out(entry, name)
        if not checks and entry.loads is None:
            self.omissions.add(
                name, "not run, as nothing can be checked. Add 'assertions' or 'expected_output' in words."
            )
            return None
        checks += left_out
        skill = self._skill_of(entry)
        if entry.skill and not skill:
            self.omissions.add(name, f"not run, as the plugin has no skill named '{entry.skill}'.")
            return None
        if not skill:
            self.omissions.add(name, "is for none of the plugin's skills in particular. Name one under 'skill'.")

        inputs, guidance = self._inputs(entry, name)
        prompt = entry.prompt.replace(_MOUNTED_INPUTS, "input")
        if unmentioned := [path for path in (*inputs["files"], *inputs["from_skill"]) if path not in prompt]:
            prompt += f"\n\nInput files: {', '.join(unmentioned)}"
        sibling = entry.expected_skill if entry.expected_skill != skill else None
        fields: dict[str, Any] = {"name": name, "prompt": prompt, **inputs}
        if skill and not self.source.skill:
            fields["skill"] = skill
        if not checks and not sibling and not prompt.startswith("/"):
            fields["trigger"] = entry.loads
        else:
            if entry.loads is not None:
                checks.append({"skill_loaded": (entry.loads and sibling) or entry.loads})
            fields |= {"expect": checks, "siblings": [sibling] if sibling and self.source.skill else []}
            forced = entry.loads is None if entry.force_skill_invocation is None else entry.force_skill_invocation
            if forced and skill and not prompt.startswith("/"):
                reading = f"\n\nFiles in the skill's folder: {', '.join(guidance)}" if guidance else ""
                fields |= {"prompt": self._with_skill(skill, prompt) + reading, "task": prompt}
        return Case.model_validate(fields, context={"evals": self.source.evals})

    def _skill_of(self, entry: Entry) -> str:
        """The skill that an entry is for. In a plugin's own suite, the entry or its file has to say."""
        if self.source.skill:
            return self.source.name
        skills = self.source.plugin_skills
        of_file = [self.top_level.get("skill"), self.top_level.get("skill_name"), PurePosixPath(self.path).stem]
        only = list(skills) if len(skills) == 1 else []
        for written in [entry.skill] if entry.skill else [entry.expected_skill, *of_file, *only]:
            if (name := str(written).rpartition(":")[2].removeprefix("/")) in skills:
                return name
        return ""

    def _with_skill(self, name: str, prompt: str) -> str:
        """Makes the prompt invoke the skill.

        It asks in words where a model may load the skill, since a slash command would split the prose into arguments.
        """
        fields = instructions(self.source.skill or self.source.plugin_skills[name]).fields
        flag = str(fields.get("disable-model-invocation"))
        return f"/{name} {prompt}" if BOOLEANS.get(flag.lower()) else f"Use the {name} skill.\n\n{prompt}"

    def _left_out(self, entry: Entry, name: str) -> list[LeftOut]:
        """A check that cannot be answered, for each thing that decides the case and is not applied."""
        unread = [(key, value) for key, value in self.top_level.items() if not _for_every_case(key, value)]
        unread += [(key, value) for key, value in (entry.model_extra or {}).items() if not _plain_checks(key, value)]
        reasons = {
            key: "its meaning is not known" for key, value in unread if may_decide(key.removeprefix("defaults."), value)
        }
        for item in entry.statements:
            if isinstance(item, dict) and (reason := _why_not_judged(item)):
                reasons[f"{json.dumps(item, default=str):.200}"] = reason
        for label, reason in reasons.items():
            self.omissions.add(name, f"cannot pass, as {label} is not checked: {reason}.")
        return [LeftOut(label=label, reason=reason) for label, reason in reasons.items()]

    def _checks(self, entry: Entry) -> Iterator[dict[str, Any]]:
        statements = [text for item in entry.statements if (text := self._statement(entry, item))]
        for text in statements:
            yield {"rubric": text, "label": text, "of": "all", "reference": entry.expected_output or None}
        if entry.expected_output and not statements:
            rubric = f"The work fits this description: {entry.expected_output}"
            yield {"rubric": rubric, "label": "expected_output", "of": "all"}
        if entry.expected_script:
            yield {"script_ran": entry.expected_script}
        for key, value in (entry.model_extra or {}).items():
            yield from _plain_checks(key, value)
        # What is asked of every task is not asked of an entry that is only about loading.
        if statements or entry.expected_output or entry.loads is None:
            for key, value in self.top_level.items():
                yield from _for_every_case(key, value)

    def _statement(self, entry: Entry, item: str | dict[str, Any]) -> str:
        if isinstance(item, str):
            return item
        fields = _lower_keys(item)
        if (key := _statement_key(item)) is None or _why_not_judged(item):
            return ""
        for other in sorted(fields.keys() - {key}):
            if not is_descriptive(other, fields[other]):
                self.omissions.add(
                    entry.case_name, f"an assertion's '{other}' is not read: a judge grades its '{key}'."
                )
        return fields[key].strip()

    def _inputs(self, entry: Entry, name: str) -> tuple[dict[str, Any], list[str]]:
        """The case's fields for the entry's input files, and the listed files that are the skill itself.

        Each input goes where the entry names it. Tools differ on whether that starts at the skill or at `evals/`. The
        skill's own guidance is not copied, since the agent without the skill would read it too.
        """
        evals = self.source.evals
        files: dict[str, Any] = {}
        own: list[str] = []
        for item in entry.files:
            if isinstance(item, dict):
                if not all(isinstance(item.get(key), str) for key in ("path", "content")):
                    raise FixtureError("files: each should be a path, or an object with 'path' and 'content'")
                files[item["path"]] = item["content"]
                continue
            path = SafePath(item)
            sources = (path.removeprefix("evals/"), path, f"files/{path}", f"{OUTSIDE}/{path}")
            source = next((source for source in sources if part_at(source, evals)), None)
            if source is None:
                own.append(path)
            elif self.path in part_at(source, evals):
                self.omissions.add(name, f"{path} is kept from the agent, as it holds the answers.")
            else:
                files[path] = {"copy": source}
        mounted = _MOUNTED_INPUTS in entry.prompt or ("expected_skill" in entry.model_fields_set and not entry.files)
        if mounted and inside("files", evals):
            files["input"] = {"copy": "files"}
        main = [path for path in own if is_skill_file(path.rpartition("/")[2])]
        unmentioned = [path for path in own if path not in entry.prompt]
        guidance = [path for path in unmentioned if main or path.partition("/")[0] in _GUIDANCE]
        inputs = [path for path in own if path not in (*main, *guidance)]
        return {"files": files, "from_skill": inputs}, [path for path in guidance if path not in main]


def _plain_checks(key: str, value: Any) -> list[dict[str, Any]]:
    """The checks that a key of no fixed format asks for, if its name leaves no doubt and it holds only text."""
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        return []
    if _STATED.fullmatch(key):
        return [{"rubric": text, "label": text, "of": "all"} for text in texts]
    if _UNWANTED.fullmatch(key):
        rubric = "The agent avoids this, which is unwanted: "
        return [{"rubric": rubric + text, "label": f"{key}: {text}", "of": "all"} for text in texts]
    if _CONTAINED.fullmatch(key):
        return [{"not": {"contains": text}} if "not_" in key else {"contains": text} for text in texts]
    return []


def _for_every_case(key: str, value: Any) -> list[dict[str, Any]]:
    """The checks of a top-level key such as `global_assertions` or `defaults.assertions`."""
    return _plain_checks(key[found.end() :], value) if (found := _FOR_EVERY_CASE.match(key)) else []


def _why_not_judged(item: dict[str, Any]) -> str:
    """Why a judge who read only an assertion's words would miss its meaning, if one would."""
    fields, key = _lower_keys(item), _statement_key(item)
    if key is None:
        return "it has no 'text' in words"
    if unread := [other for other, value in fields.items() if other != key and may_decide(other, value)]:
        return f"the meaning of its '{unread[0]}' is not known"
    return "its 'type' asks for an exact comparison" if _EXACT_TYPE.fullmatch(str(fields.get("type"))) else ""


def _statement_key(item: dict[str, Any]) -> str | None:
    fields = _lower_keys(item)
    return next((key for key in _STATEMENT_KEYS if isinstance(fields.get(key), str)), None)


def _lower_keys(entry: dict[str, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in entry.items()}
