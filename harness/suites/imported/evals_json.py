"""`evals/evals.json` and trigger sets."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from skilltrial.errors import FixtureError, InputError

from ....agent.skills.skill import BOOLEANS
from ....fixtures.spec import SafePath
from ....fixtures.spelling import suggest
from ....fixtures.tree import Tree, inside, part_at
from ...instructions import instructions
from ..case import Case, Suite
from .dialects import ENTRY_LISTS, FOR_READERS, PROMPT_LISTS, STATEMENT_KEYS, Entry, tidied
from .documents import Omissions, located, read_data

_MOUNTED_INPUTS = "/workspace/input"
"""Where NVIDIA's evaluator puts `evals/files/`."""


@dataclass
class EvalsReader:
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
        for key, value in tidied(document).items() if isinstance(document, dict) else [("evals", document)]:
            if key in ENTRY_LISTS and isinstance(value, list):
                yield from value
            elif key in PROMPT_LISTS and isinstance(value, list):
                for item in value:
                    yield (item if isinstance(item, dict) else {"prompt": item}) | {"should_trigger": PROMPT_LISTS[key]}
            elif key not in FOR_READERS:
                self.omissions.add("top level", f"the key '{key}' is not read. Cases are a list under 'evals'.")

    def _case(self, entry: Entry) -> Case | None:
        name = entry.case_name
        for key in sorted(set(entry.model_extra or ()) - FOR_READERS):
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
        """In words where a model may load it, since a slash command would split the prose into arguments."""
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
        fields = tidied(item)
        key = next((key for key in STATEMENT_KEYS if isinstance(fields.get(key), str)), None)
        if key is None:
            self.omissions.add(entry.case_name, f"{json.dumps(item):.200} is not checked. Give it a 'text' in words.")
            return ""
        for other in sorted(fields.keys() - {key, "id", "name"} - FOR_READERS):
            self.omissions.add(entry.case_name, f"an assertion's '{other}' is not read: a judge grades its '{key}'.")
        return fields[key].strip()

    def _inputs(self, entry: Entry) -> tuple[dict[str, Any], list[str]]:
        """Each file goes where the entry names it. Tools differ on whether that starts at the skill or at `evals/`."""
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
