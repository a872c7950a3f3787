"""Finds the ignored file for want of which a trial failed."""

import re

from ...agent.trace import Trace
from ..skills.snapshot import Snapshot, is_named
from .skill_use import SkillUse

_NO_SUCH_FILE = re.compile(r"(?i)no such file|ENOENT|no module named|cannot find (?:module|package)|command not found")
_LACK = re.compile(
    rf"{_NO_SUCH_FILE.pattern}|not found|not exist|n't exist|\bmissing\b|not (?:been )?built|\bbuild\b.{{0,40}}\bfirst"
    r"|(?:can(?:no|')t|could(?: no|n')t|unable to|failed to) (?:open|find|read|load|access|stat|import)"
)


def lacked_file(snapshot: Snapshot, trace: Trace, skill: SkillUse) -> str | None:
    """Names a left-out file that a script looked for, that a command said it lacked, or that SKILL.md relies on."""
    if not snapshot.left_out:
        return None
    if lacked := next((event.file for event in trace.file_events or () if event.kind == "lacked"), None):
        return next(path for name, path in snapshot.left_out.items() if f"{name}/".startswith(f"{lacked}/"))
    files = snapshot.plugin | snapshot.skill
    # What a script needs says nothing of a trial that never met that script.
    unmet = snapshot.shipped_scripts.keys() - skill.files_used if trace.observed == "files" else ()
    met = (file for name, file in snapshot.shipped.items() if name not in unmet and ".gitignore" not in name)
    text = "\n".join(file.content.decode(errors="replace") for file in met)
    paths = [path for name, path in snapshot.left_out.items() if not name.startswith("evals/")]
    for use in trace.tool_uses:
        typed = " ".join(map(str, use.arguments.values()))
        said = f"{typed} {use.output}" if use.failed and use.name == "Read" else use.output
        lines = "\n".join(line for line in said.splitlines() if _LACK.search(line))
        for path in paths if lines else ():
            if path.endswith("/pyvenv.cfg"):
                programs = f"{path.split('/')[-2]}/bin/"
                if programs in lines and (programs in text or snapshot.name in typed):
                    return path
            # A model that looks for a file which the skill never mentions does not need it.
            if is_named(path, lines) and (is_named(path, text) or not is_named(path, typed)):
                return path
    for name, (run, use) in skill.last_runs.items() if trace.observed == "nothing" else ():
        script = files.get(name.partition("/")[2])
        is_vague = not use.output.strip() or (_LACK.search(use.output) and not _NO_SUCH_FILE.search(use.output))
        source = script.content.decode(errors="replace") if script and run.failed and is_vague else ""
        if found := next((path for path in paths if is_named(path, source)), None):
            return found
    return next((path for path in paths for name in skill.missing_scripts if f"{name}/".startswith(f"{path}/")), None)
