"""The graders of `claude plugin eval`, as checks."""

import re
from typing import Any, Literal

from pydantic import Field

from ....agent.tools import WORKSPACE_TOOLS
from ....fixtures.spec import Spec
from ....fixtures.tree import Tree
from .javascript import python_pattern

_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": r"[^/\n]*", "?": r"[^/\n]"}
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_SUBJECTS = {"last_message": "answer", "trace": "trace", "files": "files"}


class NotHonoured(ValueError):
    """Nothing here would grade what the grader means."""


class FileTarget(Spec):
    source: Literal["file"]
    path: str


class ToolCall(Spec):
    tool: str
    input_match: str | None = None


Target = Literal["last_message", "trace", "files", "mock_calls"] | FileTarget


class Grader(Spec):
    type: Literal["regex", "tool_used", "tool_order", "file_exists", "llm", "baseline"]
    name: str = ""
    weight: float = Field(1, gt=0)
    arm: Literal["with-only", "both"] | None = None
    pattern: str = ""
    flags: str = ""
    match: str = Field("contains", pattern=r"^(contains|not_contains|count:\d+)$")
    target: Target = "last_message"
    tool: str = ""
    input_match: str | None = None
    min: int = 1
    max: int | None = None
    before: str | ToolCall = ""
    after: str | ToolCall = ""
    path: str = ""
    exists: bool = True
    criteria: str = ""
    focus: Target = "last_message"
    baseline_file: str = ""

    def as_check(self, case_files: Tree) -> dict[str, Any]:
        needs_skill = None if self.arm is None else self.arm == "with-only"
        return self._check(case_files) | {"label": self.name or None, "weight": self.weight, "needs_skill": needs_skill}

    def _check(self, case_files: Tree) -> dict[str, Any]:
        match self.type:
            case "regex":
                return self._regex()
            case "tool_used":
                call = ToolCall(tool=self._given("tool"), input_match=self.input_match)
                return _tool_used(call) | {"min": self.min, "max": self.max}
            case "tool_order":
                return {"order": [_tool_used(self._given("before")), _tool_used(self._given("after"))]}
            case "file_exists":
                parts = re.findall(r"\*\*/?|.", self._given("path").removeprefix("./"))
                pattern = "".join(_GLOB.get(part) or re.escape(part) for part in parts)
                return {"regex": f"(?m)^{pattern}$", "of": "files", "times": None if self.exists else 0}
            case "llm":
                return {"rubric": self._given("criteria"), **_subject(self.focus)}
            case "baseline":
                if (baseline := case_files.get(self._given("baseline_file").removeprefix("./"))) is None:
                    raise NotHonoured(f"the case has no {self.baseline_file}")
                rubric = f"The response does at least as well as the reference on this: {self._given('criteria')}"
                return {"rubric": rubric, "of": "trace", "reference": baseline.content.decode(errors="replace")}

    def _regex(self) -> dict[str, Any]:
        if self.target == "trace" and '"' in self.pattern:
            raise NotHonoured("it reads Claude Code's own JSON. Use a tool_used grader")
        times = {"contains": None, "not_contains": 0}.get(self.match, self.match.removeprefix("count:"))
        return {"regex": python_pattern(self._given("pattern"), self.flags), "times": times, **_subject(self.target)}

    def _given(self, key: str) -> Any:
        if not (value := getattr(self, key)):
            raise NotHonoured(f"it has no '{key}'")
        return value


def _subject(target: Target) -> dict[str, str]:
    if isinstance(target, FileTarget):
        if target.path.lower().endswith(_IMAGES):
            raise NotHonoured("images are not graded")
        return {"file": target.path}
    if target not in _SUBJECTS:
        raise NotHonoured("no trial has MCP tools")
    return {"of": _SUBJECTS[target]}


def _tool_used(call: str | ToolCall) -> dict[str, Any]:
    call = ToolCall(tool=call) if isinstance(call, str) else call
    if call.tool not in (*WORKSPACE_TOOLS, "Skill"):
        raise NotHonoured(f"the agent has no {call.tool} tool")
    return {"tool_used": call.tool} | ({"input": python_pattern(call.input_match)} if call.input_match else {})
