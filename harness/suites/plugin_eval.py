"""Reads the case folders of `claude plugin eval`, and converts their graders to checks."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from shlex import quote
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter
from skilltrial.errors import InputError

from ...agent.hosts.embedded import TOOLS
from ...agent.mcp import full_name
from ...agent.trace import same_tool
from ...fixtures.spec import RelativePath, Spec, parts_of, suggest
from ...fixtures.tree import Tree, inside
from ..checks.check import AnyCheck, Check, Evidence, Observation
from ..checks.conduct import ToolUsed
from ..checks.text import Regex, TextCheck
from ..userfiles import parse_yaml
from .case import Case, Suite, ToolName
from .eval_files import CASE_FILES, OUTSIDE, shown_path
from .history import Turn, read_session
from .imported_files import LeftOut, Omissions, located, may_decide, plain_words, split_markdown
from .js_regex import python_pattern
from .plugin_mocks import MockReader

_CHECK: TypeAdapter[AnyCheck] = TypeAdapter(AnyCheck)
_COMMENT_KEYS = {"description", "tags", "expected_outcome"}
_INSTEAD = {
    "runs": "Use --trials.",
    "model": "Use --model.",
}

_MISPLACED_GRADER = re.compile(r"(?i)graders?[./].+")
_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": r"[^/\n]*", "?": r"[^/\n]"}
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_SUBJECTS = {"last_message": "answer", "trace": "trace", "files": "files", "mock_calls": "calls"}
_ABOUT_EVENTS = re.compile(r"""["{]\D|"$|\\\\|tool_use|tool_result|is_error|subtype|Launching|Base.{1,4}directory""")
"""Marks of a pattern that rests on JSON's quotes, escapes and keys, or on Claude Code's own words."""

_ALWAYS_OFFERED = ("Read", "Glob", "Grep", "Skill", "Agent")
"""What `claude plugin eval` offers, whether or not a case lists it."""
_USUAL = ("Bash", "Read", "Write", "Edit", "Skill", "Agent", "Task")
"""What the embedded agent and Claude Code both have without being asked."""
_NEVER_OFFERED = ("AskUserQuestion", "TodoWrite", "NotebookRead", "MultiEdit", "LS", "TaskOutput")
"""Names that cases list, and for which `claude plugin eval` offers no tool."""
_HOSTS_OWN = ("ToolSearch", "TaskStop")
"""What serves only Claude Code's way of loading tools and of running subagents."""
_TOOL_NAME = re.compile(r"mcp__[\w-]+|[A-Za-z]\w*", re.ASCII)
_WEB = ("WebFetch", "WebSearch")


class UnsupportedGrader(ValueError):
    """No check would grade what the grader means."""


class ToolTried(ToolUsed):
    """A `tool_used` that also counts calls of a tool which the case withholds, as `claude plugin eval` does."""

    counts_attempts = True


class TraceRegex(Regex):
    """Reads Claude Code's own JSON. On other hosts, a pattern of plain words is sought in the trace instead."""

    async def observe(self, evidence: Evidence) -> Observation:
        if evidence.trace.events is None and not self.needs_claude_code:
            return await Regex.observe(self.model_copy(update={"of": "trace"}), evidence)
        return await super().observe(evidence)

    @property
    def needs_claude_code(self) -> bool:
        return bool(_ABOUT_EVENTS.search(self.regex))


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

    def as_check(self, case_files: Tree) -> Check:
        needs_skill = None if self.arm is None else self.arm == "with-only"
        keys = self._keys(case_files) | {"label": self.name or None, "weight": self.weight, "needs_skill": needs_skill}
        if self.type == "tool_used":
            return ToolTried.model_validate(keys)
        return TraceRegex.model_validate(keys) if keys.get("of") == "events" else _CHECK.validate_python(keys)

    @property
    def subject(self) -> Target | None:
        return self.target if self.type == "regex" else self.focus if self.type == "llm" else None

    @property
    def needs_new_file(self) -> bool:
        """Whether the agent must write a file to satisfy it, in a project that starts empty."""
        if self.type == "file_exists":
            return self.exists
        return isinstance(self.subject, FileTarget) or (self.subject == "files" and self.match == "contains")

    def _keys(self, case_files: Tree) -> dict[str, Any]:
        """Writes it as `trials.yaml` would."""
        match self.type:
            case "regex":
                return self._regex()
            case "tool_used":
                call = ToolCall(tool=self._given("tool"), input_match=self.input_match)
                return _tool_used(call) | {"min": self.min, "max": self.max}
            case "tool_order":
                return {"order": [_tool_used(self._given(end)) for end in ("before", "after")]}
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
        subject = {"of": "events"} if self.target == "trace" else _subject(self.target)
        times = {"contains": None, "not_contains": 0}.get(self.match, self.match.removeprefix("count:"))
        return {"regex": python_pattern(self._given("pattern"), self.flags), "times": times, **subject}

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
    allowed_tools: list[str] | None = None
    disallowed_tools: list[ToolName] = []


class Context(BaseModel, extra="allow"):
    scaffold_script: RelativePath | None = None
    history_file: RelativePath | None = None
    add_dirs: list[RelativePath] = []


class CaseFile(CaseSettings):
    execution: CaseSettings = CaseSettings()
    context: Context = Context()
    graders: list[Grader] = []


def read_folders(folders: list[str], evals: Tree, plugin: Tree, origin: str) -> Suite:
    """Reads one case from each folder."""
    suite, omissions, mocks = Suite(), Omissions(), MockReader(evals, plugin, origin)
    for folder in folders:
        with located(place := f"{origin}/{shown_path(folder)}"):
            case = _case(folder, evals, mocks, place, omissions)
        if case and suite.cases.setdefault(case.name, case) is not case:
            raise InputError(f"another case is also named '{case.name}'. Give each its own 'name'.", file=place)
    suite.warnings = omissions.sentences("evals/") + mocks.warnings
    return suite


def _case(folder: str, evals: Tree, mocks: MockReader, place: str, omissions: Omissions) -> Case | None:
    files = inside(folder, evals)
    base = (
        parse_yaml(files["case.yaml"].content, CaseFile, f"{place}/case.yaml") if "case.yaml" in files else CaseFile()
    )
    settings, context = _settings(base, files, place), base.context
    name = settings.name or folder.removeprefix(f"{OUTSIDE}/").replace("/", " ")
    extra = (settings.model_extra or {}) | (context.model_extra or {})
    for key in sorted(extra.keys() - _COMMENT_KEYS):
        omissions.add(name, f"'{key}' is not applied. {_INSTEAD.get(key, 'Check its spelling.')}")
    for plugin in settings.plugins:
        if plugin.strip("./"):
            omissions.add(name, f"the plugin {plugin} is not installed: only the one that holds the suite is.")

    checks, servers, warn = [], mocks.servers_of(folder, settings.plugins), partial(omissions.add, name)
    mocked = [full_name(server, tool) for server, tools in servers.items() for tool in tools]
    graders, unusable = _grader_files(files, place)
    graders = [*base.graders, *graders]
    for key, value in extra.items():
        if key not in _COMMENT_KEYS and may_decide(key, value):
            unusable[key] = "its meaning is not known"
    for grader in graders:
        try:
            checks.append(_answerable(grader.as_check(files), mocked, settings.disallowed_tools))
        except ValueError as reason:
            unusable[grader.name or grader.type] = plain_words(reason)
    for label, reason in unusable.items():
        omissions.add(name, f"the grader '{label}' is left out, so the case cannot pass: {reason}.")
    if any(isinstance(check, TraceRegex) and check.needs_claude_code for check in checks):
        warn("a grader reads Claude Code's own JSON. Use --host claude-code.")
    if not checks:
        omissions.add(name, "not run, as it has no grader that can be used.")
        return None

    if hidden := [path for path in context.add_dirs if path.split("/")[0] in ("graders", *["mocks"] * bool(mocked))]:
        raise InputError(
            f"'add_dirs' would show {hidden[0]} to the agent. Move its data to another folder.", file=place
        )

    must_write = not (context.scaffold_script or context.add_dirs) and any(each.needs_new_file for each in graders)
    fields: dict[str, Any] = {
        "name": name,
        "prompt": settings.prompt,
        "expect": checks + [LeftOut(label=label, reason=reason) for label, reason in unusable.items()],
        "max_turns": settings.max_turns,
        "timeout": settings.timeout_seconds,
        "system": settings.append_system_prompt,
        "env": settings.env,
        "mcp": servers,
        "without_mcp": bool(servers),  # a tool that has no mock is meant to be absent
        "tools": _tools(settings, checks, mocked, warn, must_write=must_write),
        "history": _history(context.history_file, files, place, warn) if context.history_file else [],
        "files": {path: {"copy": f"{folder}/{path}"} for path in context.add_dirs},
    }
    if script := context.scaffold_script:
        # The script finds its data beside itself. Both are gone before the agent starts, as a baseline may be there.
        data = {path.partition("/")[0] for path in (*files, script)}.difference(CASE_FILES, ["graders"])
        fields["files"] |= {f".scaffold/{path}": {"copy": f"{folder}/{path}"} for path in sorted(data)}
        moved = '"$TMPDIR"/scaffold'
        fields["setup"] = [f"mv .scaffold {moved}; bash {moved}/{quote(script)}; rm -rf {moved}"]
    return Case.model_validate(fields, context={"evals": evals})


def _answerable(check: Check, mocked: list[str], disallowed: list[str]) -> Check:
    """Returns the check, unless it looks for what cannot happen here."""
    if isinstance(check, TextCheck) and check.of == "calls" and not mocked:
        raise UnsupportedGrader("it reads mock_calls, and the case has no mocks")
    if odd := [tool for tool in _graded_tools([check]) if not _TOOL_NAME.fullmatch(tool)]:
        raise UnsupportedGrader(f"'{odd[0]}' is not one tool's name. Put a pattern for its input in 'input_match'")
    for tool in _wanted_tools([check]):
        if tool.startswith("mcp__") and tool not in mocked:
            raise UnsupportedGrader(f"{tool} has no mock. {suggest(tool, mocked) if mocked else ''}".rstrip(". "))
        if tool in (*_WEB, *_NEVER_OFFERED, *_HOSTS_OWN) or any(same_tool(tool, name) for name in disallowed):
            raise UnsupportedGrader(f"the agent has no {tool} tool in this case")
    return check


def _graded_tools(checks: list[Check]) -> list[str]:
    return [part.tool_used for part in parts_of(checks) if isinstance(part, ToolUsed)]


def _wanted_tools(checks: list[Check]) -> list[str]:
    return [part.tool_used for part in parts_of(checks) if isinstance(part, ToolUsed) and part.allowed[0]]


def _tools(
    settings: CaseSettings, checks: list[Check], mocked: list[str], warn: Callable[[str], None], *, must_write: bool
) -> list[str] | None:
    """Lists the agent's tools, as if the person who runs the case had granted what it asks for and what it needs."""
    graded = set(_graded_tools(checks))
    if settings.allowed_tools is None and not settings.disallowed_tools and graded <= {*_USUAL, *mocked}:
        return None
    tools = list[str](_ALWAYS_OFFERED)
    for rule in _USUAL if settings.allowed_tools is None else settings.allowed_tools:
        tool = rule.partition("(")[0].strip()
        if tool.startswith("mcp__"):
            if not any(fnmatchcase(name, tool) or name.startswith(f"{tool}__") for name in mocked):
                warn(f"{tool} is allowed but has no mock, so the agent lacks it.")
        elif tool in _WEB or not _TOOL_NAME.fullmatch(tool):
            warn(f"'{tool}' is allowed, but no trial has such a tool.")
        elif tool not in (*_NEVER_OFFERED, *_HOSTS_OWN):
            tools.append("Agent" if tool == "Task" else tool)
            if tool != rule and tool not in (settings.allowed_tools or ()):
                warn(f"the agent has the whole {tool} tool, in a sandbox. A pattern in 'allowed_tools' is not applied.")
    needed = [tool for tool in _wanted_tools(checks) if not tool.startswith("mcp__") and tool != "Task"]
    for tool in [*needed, *["Write"] * (must_write and {"Write", "Bash"}.isdisjoint(tools))]:
        if tool not in tools:
            tools.append(tool)
            warn(f"{tool} is not in 'allowed_tools'. The agent has it all the same, as a grader needs it.")
    tools += ["Edit"] * ("Write" in tools)  # one grant gives both
    tools = [tool for tool in dict.fromkeys(tools) if not any(same_tool(tool, no) for no in settings.disallowed_tools)]
    for tool in (tool for tool in tools if tool not in TOOLS):
        warn(f"the embedded agent has no {tool} tool. Use --host claude-code.")
    return tools


def _history(path: str, files: Tree, place: str, warn: Callable[[str], None]) -> list[Turn]:
    if path not in files:
        raise InputError(f"'history_file' names {path}, which is not in the case's folder. Add it.", file=place)
    turns, left_out = read_session(files[path].content, f"{place}/{path}")
    if left_out:
        warn(f"the history is resumed with its words and tool calls, and without: {', '.join(sorted(left_out))}.")
    return turns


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
        elif (is_markdown or file.content.strip()) and not path.rpartition("/")[2].lower().startswith(("readme", ".")):
            no_type = "it has no frontmatter. Give it a 'type', or name it README.md if it is a note"
            unusable[path] = no_type if is_markdown else "only Markdown files in graders/ are read"
    misplaced = (path for path in files if _MISPLACED_GRADER.fullmatch(path) and not path.startswith("graders/"))
    return graders, unusable | dict.fromkeys(misplaced, "it is not in graders/")


def _subject(target: Target) -> dict[str, str]:
    if isinstance(target, FileTarget):
        if target.path.lower().endswith(_IMAGES):
            raise UnsupportedGrader("images are not graded")
        return {"file": target.path}
    return {"of": _SUBJECTS[target]}


def _tool_used(call: str | ToolCall) -> dict[str, Any]:
    call = ToolCall(tool=call) if isinstance(call, str) else call
    return {"tool_used": call.tool} | ({"input": python_pattern(call.input_match)} if call.input_match else {})
