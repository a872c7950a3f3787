"""The case folders of `claude plugin eval`."""

from shlex import quote
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter
from skilltrial.errors import InputError

from ....fixtures.spec import RelativePath
from ....fixtures.tree import Tree, inside
from ...checks.kinds import AnyCheck
from ...userfiles import parse_yaml
from ..case import Case, Suite
from . import CASE_FILES
from .documents import Omissions, located, plain_words, split_markdown
from .graders import Grader

_CHECK: TypeAdapter[AnyCheck] = TypeAdapter(AnyCheck)
_FOR_READERS = {"description", "tags", "expected_outcome"}
_INSTEAD = {
    "runs": "Use --trials.",
    "model": "Use --model.",
    "allowed_tools": "The agent has all its tools, in a sandbox.",
    "disallowed_tools": "The agent has all its tools, in a sandbox.",
}


class Settings(BaseModel, extra="allow"):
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


class CaseFile(Settings):
    execution: Settings = Settings()
    context: Context = Context()
    graders: list[Grader] = []


def read_folders(folders: list[str], evals: Tree, origin: str) -> Suite:
    suite, omissions = Suite(), Omissions()
    for folder in folders:
        with located(place := f"{origin}/evals/{folder}"):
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
    for key in sorted({*(settings.model_extra or ()), *(context.model_extra or ())} - _FOR_READERS):
        omissions.add(name, f"'{key}' is not applied. {_INSTEAD.get(key, 'Check its spelling.')}")
    for plugin in settings.plugins:
        if plugin.strip("./"):
            omissions.add(name, f"the plugin {plugin} is not installed: only the one that holds the suite is.")
    if context.history_file:
        omissions.add(name, "not run, as 'history_file' cannot be resumed. Use 'replies' in trials.yaml.")
        return None

    checks = []
    for grader in (*base.graders, *_grader_files(files, place)):
        try:
            checks.append(_CHECK.validate_python(grader.as_check(files)))
        except ValueError as reason:
            omissions.add(name, f"the grader '{grader.name}' is left out: {plain_words(reason)}.")
    if not checks:
        omissions.add(name, "not run, as it has no grader that can be used.")
        return None

    fields: dict[str, Any] = {
        "name": name,
        "prompt": settings.prompt,
        "expect": checks,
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


def _settings(base: CaseFile, files: Tree, place: str) -> Settings:
    merged = base.model_dump(exclude_unset=True, exclude={"execution", "context", "graders"})
    merged |= base.execution.model_dump(exclude_unset=True)
    if "prompt.md" in files:
        frontmatter, body = split_markdown(files["prompt.md"].content, f"{place}/prompt.md")
        merged |= parse_yaml(frontmatter, Settings, f"{place}/prompt.md").model_dump(exclude_unset=True)
        merged |= {"prompt": body} if body else {}
    if not merged.get("prompt"):
        raise InputError("the case has no prompt. Write it in prompt.md.", file=place)
    return Settings.model_validate(merged)


def _grader_files(files: Tree, place: str) -> list[Grader]:
    """A file without frontmatter is a note."""
    graders = []
    for path, file in sorted(inside("graders", files).items()):
        if path.lower().endswith(".md"):
            frontmatter, body = split_markdown(file.content, filename := f"{place}/graders/{path}")
            if frontmatter:
                grader = parse_yaml(frontmatter, Grader, filename)
                grader.name = grader.name or path[:-3]
                grader.pattern, grader.criteria = grader.pattern or body, grader.criteria or body
                graders.append(grader)
    return graders
