"""Finds what the links in a tool folder need, as in the `bin` of Homebrew, nvm or pipx."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path


def linked_programs(folders: Iterable[Path], hidden: Iterable[Path]) -> list[Path]:
    """Returns each link that leads to a program, and the installed package that holds the program.

    A link to anything else opens nothing, and nor does one into a `hidden` folder.
    """
    secret = [folder.resolve() for folder in hidden]
    found: list[Path] = []
    for link in (entry for folder in folders for entry in sorted(folder.iterdir()) if entry.is_symlink()):
        program = Path(os.path.realpath(link))
        if os.path.isfile(program) and os.access(program, os.X_OK) and not any(map(program.is_relative_to, secret)):
            found += [link, *_package_of(program)]
    return list(dict.fromkeys(found))


def _package_of(program: Path) -> Iterator[Path]:
    for folder in program.parents:
        scope = folder.parent
        if (scope.parent if scope.name.startswith("@") else scope).name == "node_modules":
            yield folder
        elif scope.parent.name == "Cellar":  # a formula loads its libraries from others, through `opt` and `lib`
            yield from (scope.parent.with_name(name) for name in ("Cellar", "opt", "lib"))
        elif folder == program.parent.parent and (folder / "pyvenv.cfg").is_file():
            python = folder / "bin/python"
            yield from (folder, python, python.resolve().parent.parent / "lib")
        else:
            continue
        return
