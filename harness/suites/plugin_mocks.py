"""Reads the `mocks/` folders of `claude plugin eval` as a case's MCP servers."""

import json
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator
from skilltrial.errors import InputError

from ...agent.skills.skill import PLUGIN_MANIFEST
from ...fixtures.spec import Spec
from ...fixtures.tree import Tree, inside
from ..userfiles import parse_yaml
from .eval_files import mock_folders, shown_path, some_of
from .imported_files import located, read_json, split_markdown, text_of
from .js_regex import python_pattern
from .mocks import INPUT_IN_NAME, INSERTION, Guards, MockTool, ToolReply

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_JS_REGEX = re.compile(r"/(.+)/([a-z]*)", re.DOTALL)
_SERVER_FILE, _TOOLS_FILE = "_server.md", "_tools.json"


class MockFile(Spec):
    """The frontmatter of `TOOL.md` or `_server.md`."""

    type: Literal["fixed", "agent"] = "fixed"
    error: bool = False
    expect: Guards = Field({})
    abort_when: str | list[str] = ""
    tools: list[str] = Field([])

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "agent" and self.error:
            raise ValueError("'error' is for a fixed answer. Remove it, and say in the body when the tool fails")
        if self.type == "fixed" and (self.abort_when or self.tools):
            raise ValueError("'abort_when' and 'tools' are for a model to play. Add 'type: agent'")
        return self


class _ListedTool(BaseModel):
    name: str
    description: str | None = None
    input_schema: dict[str, Any] = Field({}, alias="inputSchema")


class _ToolList(BaseModel):
    tools: list[_ListedTool]


@dataclass
class _Server:
    """What the folders of one server define. A later folder overrides an earlier one, tool by tool."""

    own: dict[str, MockTool] = field(default_factory=dict)
    shared: dict[str, MockTool] = field(default_factory=dict)
    """Those of `_server.md`, which any tool's own file overrides."""
    listed: dict[str, _ListedTool] = field(default_factory=dict)

    def tools(self) -> dict[str, MockTool]:
        told = {
            name: {"description": t.description or "", "input_schema": t.input_schema}
            for name, t in self.listed.items()
        }
        return {name: tool.model_copy(update=told.get(name)) for name, tool in (self.shared | self.own).items()}


@dataclass
class MockReader:
    """Reads each file once, however many cases have it."""

    evals: Tree
    plugin: Tree
    origin: str
    warnings: list[str] = field(default_factory=list)
    _read: dict[str, dict[str, _Server]] = field(default_factory=dict)

    def servers_of(self, case_folder: str, other_plugins: list[str]) -> dict[str, dict[str, MockTool]]:
        """Gives a case's servers, by the names that Claude Code gives them.

        A case may list a further plugin, by its path from the case, that only declares the server to be mocked.
        """
        others = (inside(posixpath.normpath(f"{case_folder}/{path}"), self.evals) for path in other_plugins)
        names = {name: full for plugin in (*others, self.plugin) for name, full in _plugins_servers(plugin).items()}
        merged: dict[str, _Server] = {}
        for folder in mock_folders(case_folder):
            if folder not in self._read:
                self._read[folder] = self._servers_in(folder)
            for written, layer in self._read[folder].items():
                below = merged.get(name := names.get(written, written), _Server())
                merged[name] = _Server(below.own | layer.own, below.shared | layer.shared, below.listed | layer.listed)
        return {name: tools for name, server in merged.items() if (tools := server.tools())}

    def _servers_in(self, folder: str) -> dict[str, _Server]:
        files, servers, used = inside(folder, self.evals), {}, set[str]()
        for path in sorted(files):
            server_name, _, name = path.partition("/")
            if "/" in name or server_name.startswith(".") or name.startswith("."):
                continue
            if name != _TOOLS_FILE and not name.lower().endswith(".md"):
                continue
            place, beside = f"{self.origin}/{shown_path(folder)}/{path}", inside(server_name, files)
            server = servers.setdefault(server_name, _Server())
            if name == _TOOLS_FILE:
                server.listed = _listed_tools(files[path].content, place)
            else:
                tools = _tools_in(name, beside, place)
                if odd := next((word for word in (server_name, *tools) if _NOT_IN_A_NAME.search(word)), None):
                    fix = "Write it as it stands in mcp__SERVER__TOOL, with only letters, digits, _ and -."
                    raise InputError(f"'{odd}' cannot be the name of a server or a tool. {fix}", file=place)
                (server.shared if name == _SERVER_FILE else server.own).update(tools)
                used |= {f"{server_name}/{file}" for tool in tools.values() for file in tool.replies[0].files or ()}
            used.add(path)
        self._warn_of_unused(folder, [path for path in files if path not in used])
        return servers

    def _warn_of_unused(self, folder: str, paths: list[str]) -> None:
        if any(path.startswith(".replay/") for path in paths):
            self.warnings.append(f"{shown_path(folder)}/.replay/: not used. The judge answers those calls anew.")
        if unused := [path for path in paths if not re.search(r"(?i)(^|/)(\.|readme)", path)]:
            self.warnings.append(
                f"{some_of([f'{shown_path(folder)}/{path}' for path in unused])}: not used by any mock. "
                "A tool's answer goes in mocks/SERVER/TOOL.md."
            )


def _tools_in(name: str, beside: Tree, place: str) -> dict[str, MockTool]:
    """Reads the tool that a Markdown file is named after, or those that `_server.md` lists."""
    frontmatter, body = split_markdown(beside[name].content, place)
    mock = parse_yaml(frontmatter, MockFile, place)
    if (name == _SERVER_FILE) != bool(mock.tools):
        raise InputError(f"{_SERVER_FILE}, and no other file, needs 'type: agent' and a list of 'tools'.", file=place)
    if mock.type == "agent":
        conditions = mock.abort_when if isinstance(mock.abort_when, str) else "\n".join(mock.abort_when)
        answer = {"play": body or "Answer as the real server would.", "abort_when": conditions}
    else:
        answer = {"output": body, "exit": int(mock.error)}
    folder = posixpath.dirname(place)
    files = {path: text_of(beside[path].content, f"{folder}/{path}") for path in _inserted(body, beside, place)}
    with located(place):
        expect = {path: _python_rule(rule, place) for path, rule in mock.expect.items()}
        tool = MockTool(replies=[ToolReply.model_validate(answer | {"files": files})], expect=expect)
    return dict.fromkeys(mock.tools or [name[:-3]], tool)


def _inserted(body: str, beside: Tree, place: str) -> list[str]:
    """Lists the files that a mock's `{{file:...}}` can name. Where the call picks one, there may well be none."""
    paths = []
    for name in (posixpath.normpath(found["file"]) for found in INSERTION.finditer(body) if found["file"]):
        fixed_parts = INPUT_IN_NAME.split(name)[::2]
        if name.startswith(("/", "../")) or (len(fixed_parts) == 1 and name not in beside):
            raise InputError(
                f"the file '{name}' is not in this mock's folder. Add it, or correct its path.", file=place
            )
        paths += filter(re.compile("[^/]+".join(map(re.escape, fixed_parts))).fullmatch, beside)
    return paths


def _python_rule(rule: Any, place: str) -> Any:
    if not (isinstance(rule, str) and (written := _JS_REGEX.fullmatch(rule))):
        return rule
    try:
        return f"/{python_pattern(*written.groups())}/"
    except ValueError as error:
        raise InputError(
            f"{rule} is read as a regex, and {error}. For plain text, write [{rule}].", file=place
        ) from None


def _listed_tools(content: bytes, place: str) -> dict[str, _ListedTool]:
    listing = read_json(content, place)
    if not isinstance(listing, dict):
        raise InputError('should be a saved answer to tools/list, which starts with {"tools": [.', file=place)
    with located(place):
        return {tool.name: tool for tool in _ToolList.model_validate(listing).tools}


def _plugins_servers(plugin: Tree) -> dict[str, str]:
    """Maps each server that a plugin declares to its name in a tool's. A file that is not JSON declares none."""

    def document(path: str) -> dict[str, Any]:
        with suppress(KeyError, ValueError, TypeError, RecursionError):
            return {**json.loads(plugin[posixpath.normpath(path)].content)}
        return {}

    manifest, names = document(PLUGIN_MANIFEST), []
    declared = manifest.get("mcpServers")
    for source in (".mcp.json", *(declared if isinstance(declared, list) else [declared])):
        servers = document(source) if isinstance(source, str) else source
        if isinstance(servers, dict) and isinstance(servers := servers.get("mcpServers", servers), dict):
            names += servers
    return {
        _NOT_IN_A_NAME.sub("_", name): _NOT_IN_A_NAME.sub("_", f"plugin_{manifest.get('name')}_{name}")
        for name in names
    }
