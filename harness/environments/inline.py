"""Reads the dependencies that a script declares in a PEP 723 block. The script is a stranger's."""

import itertools
import platform
import tomllib

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from .needs import missing


class BrokenBlock(Exception):
    """uv would refuse to run the script, so the fault is the skill's."""


def inline_requirements(name: str, script: bytes) -> list[str] | None:
    """None if the script has no block."""
    block = _block(script.decode("utf-8-sig", errors="replace").splitlines())
    if block is None:
        return None
    try:
        metadata = tomllib.loads(block)
        if not isinstance(listed := metadata.get("dependencies", []), list):
            raise TypeError("dependencies must be a list")
        requirements = [Requirement(line) for line in listed]
        python = SpecifierSet(metadata.get("requires-python", ""))
        suits_python = python.contains(platform.python_version(), prereleases=True)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise BrokenBlock(f"{name}: invalid inline script metadata: {error}") from error
    if not suits_python:
        raise missing(
            f"{name} needs Python {python}, and this is {platform.python_version()}. Run skilltrial with such a Python."
        )
    for requirement in requirements:
        if requirement.url or requirement.name.endswith((".whl", ".zip", ".tgz")) or ".tar" in requirement.name:
            raise missing(
                f"{name} takes {requirement.name} from a URL or a file, which a skill may not choose. If you trust it, "
                "list the script's dependencies under `packages` in skilltrial.yaml, without `inline_dependencies`."
            )
    return sorted(map(str, requirements))


def _block(lines: list[str]) -> str | None:
    if "# /// script" not in lines:
        return None
    rest = lines[lines.index("# /// script") + 1 :]
    comments = list(itertools.takewhile(lambda line: line == "#" or line.startswith("# "), rest))
    ends = [index for index, line in enumerate(comments) if line == "# ///"]
    return "\n".join(line[2:] for line in comments[: ends[-1]]) if ends else None
