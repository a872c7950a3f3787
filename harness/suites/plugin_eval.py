"""Reads the case folders of `claude plugin eval`, and converts their graders to checks."""

import re
from shlex import quote
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter
from skilltrial.errors import InputError

from ...agent.hosts.embedded import TOOLS
from ...fixtures.spec import RelativePath, Spec, parts_of
from ...fixtures.tree import Tree, inside
from ..checks.check import AnyCheck, Evidence, Unanswerable
from ..checks.conduct import ToolUsed
from ..userfiles import parse_yaml
from .case import Case, Suite
from .eval_files import CASE_FILES, shown_path
from .imported_files import LeftOut, Omissions, located, may_decide, plain_words, split_markdown

_CHECK: TypeAdapter[AnyCheck] = TypeAdapter(AnyCheck)
_COMMENT_KEYS = {"description", "tags", "expected_outcome"}
_INSTEAD = {
    "runs": "Use --trials.",
    "model": "Use --model.",
    "allowed_tools": "The agent has all its tools, in a sandbox.",
    "disallowed_tools": "The agent has all its tools, in a sandbox.",
}

_MISPLACED_GRADER = re.compile(r"(?i)graders?[./].+")
_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": r"[^/\n]*", "?": r"[^/\n]"}
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_SUBJECTS = {"last_message": "answer", "trace": "trace", "files": "files"}

_JS_TOKEN = re.compile(r"\[(?>(?:\\.|[^\]\\])*)\]|\\u\{[0-9a-fA-F]+\}|\\k<|\\.|.", re.DOTALL)
_JS_TOKEN_IN_CLASS = re.compile(r"\\u\{[0-9a-fA-F]+\}|\\.|\[", re.DOTALL)
_RESPELT = {"[^]": r"[\s\S]", "[]": "(?!)", r"\k<": r"\g<"} | {rf"\{c}": rf"(?a:\{c})" for c in "dDwWbB"}
_RESPELT_IN_CLASS = {r"\d": "0-9", r"\w": "A-Za-z0-9_", "[": r"\["}


class UnsupportedGrader(ValueError):
    """No check would grade what the grader means."""


class OtherHostsTool(ToolUsed):
    """A call to a tool that the embedded agent lacks, which is no fault of the skill's."""

    async def occurrences(self, evidence: Evidence) -> list[int]:
        if self.allowed[0] and evidence.trace.only_tools is None:
            raise Unanswerable(f"the agent has no {self.tool_used} tool")
        return await super().occurrences(evidence)


class FileTarget(Spec):
    source: Literal["file"]
    path: str


class ToolCall(Spec):
    tool: str
    input_match: str | None = None


Target = Literal["last_message", "trace", "files", "mock_calls"] | FileTarget


class Grader(Spec):
    """A grader as it is written."""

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
        """Writes it as `trials.yaml` would."""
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
                return {"order": [_for_any_host(_tool_used(self._given(end))) for end in ("before", "after")]}
            case "file_exists":
                parts = re.findall(r"\*\*/?|.", self._given("path").removeprefix("./"))
                pattern = "".join(_GLOB.get(part) or re.escape(part) for part in parts)
                return {"regex": f"(?m)^{pattern}$", "of": "files", "times": None if self.exists else 0}
            case "llm":
                return {"rubric": self._given("criteria"), **_subject(self.focus)}
            case "baseline":
                if (baseline := case_files.get(self._given("baseline_file").removeprefix("./"))) is None:
                    raise UnsupportedGrader(f"the case has no {self.baseline_file}")
                rubric = f"The response does at least as well as the reference on this: {self._given('criteria')}"
                return {"rubric": rubric, "of": "trace", "reference": baseline.content.decode(errors="replace")}

    def _regex(self) -> dict[str, Any]:
        if self.target == "trace" and '"' in self.pattern:
            raise UnsupportedGrader("it reads Claude Code's own JSON. Use a tool_used grader")
        times = {"contains": None, "not_contains": 0}.get(self.match, self.match.removeprefix("count:"))
        return {"regex": python_pattern(self._given("pattern"), self.flags), "times": times, **_subject(self.target)}

    def _given(self, key: str) -> Any:
        if not (value := getattr(self, key)):
            raise UnsupportedGrader(f"it has no '{key}'")
        return value


class CaseSettings(BaseModel, extra="allow"):
    """What `prompt.md` can set. In `case.yaml` it is split between the top level and `execution`."""

    schema_version: str = Field(default="1", pattern=r"^1(\.|$)")
    name: str = ""
    plugins: list[str] = []
    prompt: str = ""
    max_turns: int = 10
    timeout_seconds: float = 300
    append_system_prompt: str = ""
    env: dict[str, str] = {}


class Context(BaseModel, extra="allow"):
    scaffold_script: RelativePath | None = None
    history_file: str | None = None
    add_dirs: list[RelativePath] = []


class CaseFile(CaseSettings):
    execution: CaseSettings = CaseSettings()
    context: Context = Context()
    graders: list[Grader] = []


def read_folders(folders: list[str], evals: Tree, origin: str) -> Suite:
    """Reads one case from each folder."""
    suite, omissions = Suite(), Omissions()
    for folder in folders:
        with located(place := f"{origin}/{shown_path(folder)}"):
            case = _case(folder, evals, place, omissions)
        if case and suite.cases.setdefault(case.name, case) is not case:
            raise InputError(f"another case is also named '{case.name}'. Give each its own 'name'.", file=place)
    suite.warnings = omissions.sentences("evals/")
    if inside("mocks", evals):
        suite.warnings.append("evals/mocks/: is not used, as no trial has MCP tools.")
    return suite


def _case(folder: str, evals: Tree, place: str, omissions: Omissions) -> Case | None:
    files = inside(folder, evals)
    base = (
        parse_yaml(files["case.yaml"].content, CaseFile, f"{place}/case.yaml") if "case.yaml" in files else CaseFile()
    )
    settings, context = _settings(base, files, place), base.context
    name = settings.name or folder.replace("/", " ")
    extra = (settings.model_extra or {}) | (context.model_extra or {})
    for key in sorted(extra.keys() - _COMMENT_KEYS):
        omissions.add(name, f"'{key}' is not applied. {_INSTEAD.get(key, 'Check its spelling.')}")
    for plugin in settings.plugins:
        if plugin.strip("./"):
            omissions.add(name, f"the plugin {plugin} is not installed: only the one that holds the suite is.")
    if context.history_file:
        omissions.add(name, "not run, as 'history_file' cannot be resumed. Use 'replies' in trials.yaml.")
        return None

    checks = []
    graders, unusable = _grader_files(files, place)
    for key, value in extra.items():
        if key not in _COMMENT_KEYS and may_decide(key, value):
            unusable[key] = "its meaning is not known"
    for grader in (*base.graders, *graders):
        try:
            checks.append(_CHECK.validate_python(_for_any_host(grader.as_check(files))))
        except ValueError as reason:
            unusable[grader.name or grader.type] = plain_words(reason)
    for label, reason in unusable.items():
        omissions.add(name, f"the grader '{label}' is left out, so the case cannot pass: {reason}.")
    for check in parts_of(checks):
        if isinstance(check, OtherHostsTool) and check.allowed[0]:
            omissions.add(name, f"the embedded agent has no {check.tool_used} tool. Use --host claude-code.")
    if not checks:
        omissions.add(name, "not run, as it has no grader that can be used.")
        return None

    fields: dict[str, Any] = {
        "name": name,
        "prompt": settings.prompt,
        "expect": checks + [LeftOut(label=label, reason=reason) for label, reason in unusable.items()],
        "max_turns": settings.max_turns,
        "timeout": settings.timeout_seconds,
        "system": settings.append_system_prompt,
        "env": settings.env,
        "files": {path: {"copy": f"{folder}/{path}"} for path in context.add_dirs},
    }
    if script := context.scaffold_script:
        # The script finds its data beside itself. Both are gone before the agent starts, as a baseline may be there.
        data = {path.partition("/")[0] for path in (*files, script)}.difference(CASE_FILES, ["graders"])
        fields["files"] |= {f".scaffold/{path}": {"copy": f"{folder}/{path}"} for path in sorted(data)}
        moved = '"$TMPDIR"/scaffold'
        fields["setup"] = [f"mv .scaffold {moved}; bash {moved}/{quote(script)}; rm -rf {moved}"]
    return Case.model_validate(fields, context={"evals": evals})


def _settings(base: CaseFile, files: Tree, place: str) -> CaseSettings:
    merged = base.model_dump(exclude_unset=True, exclude={"execution", "context", "graders"})
    merged |= base.execution.model_dump(exclude_unset=True)
    if "prompt.md" in files:
        frontmatter, body = split_markdown(files["prompt.md"].content, f"{place}/prompt.md")
        merged |= parse_yaml(frontmatter, CaseSettings, f"{place}/prompt.md").model_dump(exclude_unset=True)
        merged |= {"prompt": body} if body else {}
    if not merged.get("prompt"):
        raise InputError("the case has no prompt. Write it in prompt.md.", file=place)
    return CaseSettings.model_validate(merged)


def _grader_files(files: Tree, place: str) -> tuple[list[Grader], dict[str, str]]:
    """Reads the graders in `graders/`. Also gives each other file that may be a grader, with why it is not read."""
    graders, unusable = [], {}
    for path, file in sorted(inside("graders", files).items()):
        is_markdown, filename = path.lower().endswith(".md"), f"{place}/graders/{path}"
        frontmatter, body = split_markdown(file.content, filename) if is_markdown else (b"", "")
        if frontmatter:
            grader = parse_yaml(frontmatter, Grader, filename)
            grader.name = grader.name or path[:-3]
            grader.pattern, grader.criteria = grader.pattern or body, grader.criteria or body
            graders.append(grader)
        elif file.content.strip() and not path.rpartition("/")[2].lower().startswith(("readme", ".")):
            no_type = "it has no frontmatter. Give it a 'type', or name it README.md if it is a note"
            unusable[path] = no_type if is_markdown else "only Markdown files in graders/ are read"
    misplaced = (path for path in files if _MISPLACED_GRADER.fullmatch(path) and not path.startswith("graders/"))
    return graders, unusable | dict.fromkeys(misplaced, "it is not in graders/")


def _subject(target: Target) -> dict[str, str]:
    if isinstance(target, FileTarget):
        if target.path.lower().endswith(_IMAGES):
            raise UnsupportedGrader("images are not graded")
        return {"file": target.path}
    if target not in _SUBJECTS:
        raise UnsupportedGrader("no trial has MCP tools")
    return {"of": _SUBJECTS[target]}


def _tool_used(call: str | ToolCall) -> dict[str, Any]:
    call = ToolCall(tool=call) if isinstance(call, str) else call
    return {"tool_used": call.tool} | ({"input": python_pattern(call.input_match)} if call.input_match else {})


def _for_any_host(check: dict[str, Any]) -> dict[str, Any] | OtherHostsTool:
    if check.get("tool_used", "Skill") in TOOLS:
        return check
    return OtherHostsTool.model_validate(check)


def python_pattern(source: str, flags: str = "") -> str:
    """Respells a JavaScript regular expression where Python would read it another way."""
    if unknown := set(flags).difference("dgimsuy"):
        raise ValueError(f"the flag '{min(unknown)}' is not supported")
    outside = _RESPELT | ({} if "m" in flags else {"$": r"\Z"})

    def respelt(token: str, table: dict[str, str]) -> str:
        return rf"\U{token[3:-1]:0>8}" if token.startswith(r"\u{") else table.get(token, token)

    pattern = "".join(
        "[" + _JS_TOKEN_IN_CLASS.sub(lambda part: respelt(part[0], _RESPELT_IN_CLASS), token[1:])
        if token.startswith("[") and token not in outside
        else respelt(token, outside)
        for token in _JS_TOKEN.findall(source)
    )
    inline = "".join(flag for flag in "ims" if flag in flags)
    return (f"(?{inline})" if inline else "") + (rf"\G(?:{pattern})" if "y" in flags else pattern)
