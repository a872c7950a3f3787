"""Provides the programs that a sandbox finds before the system's: Python, pip and, on macOS, mktemp."""

import glob
import os
import sys
import sysconfig
from pathlib import Path

INTERPRETER = os.path.realpath(getattr(sys, "_base_executable", sys.executable))

_PIP_PACKAGE = """\
import importlib, sys
sys.path.insert(0, {wheel!r})
del sys.modules["pip"]
importlib.import_module("pip")
"""
_PIP_PROGRAM = '#!/bin/sh\nexec "${0%/*}/python" -m pip "$@"\n'
_PIP_SETTINGS = "[global]\ndisable-pip-version-check = true\nretries = 1\n"
_MKTEMP = """\
#!/bin/sh
flags= prefix=tmp
while getopts :dqut: option; do
    case $option in
        t) prefix=$OPTARG ;;
        [dqu]) flags="$flags -$option" ;;
        *) exec /usr/bin/mktemp "$@" ;;
    esac
done
[ "$OPTIND" -gt $# ] || exec /usr/bin/mktemp "$@"
exec /usr/bin/mktemp $flags "${TMPDIR:-/tmp}/$prefix.XXXXXXXXXX"
"""


def interpreter_variables() -> dict[str, str]:
    """Returns the part of our environment that `INTERPRETER` may need in order to start."""
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}


def make_bare_python(folder: Path) -> None:
    """Makes a virtual environment with no packages, so that ours cannot satisfy a skill's undeclared import."""
    (folder / "bin").mkdir(parents=True)
    (folder / "pyvenv.cfg").write_text(f"home = {Path(INTERPRETER).parent}\ninclude-system-site-packages = false\n")
    for name in ("python", "python3"):
        (folder / "bin" / name).symlink_to(INTERPRETER)
    add_pip(folder)


def add_pip(environment: Path) -> None:
    """Makes `pip` and `python -m pip` run from the wheel that comes with Python, if this one has it."""
    folders = sysconfig.get_config_var("WHEEL_PKG_DIR"), f"{sysconfig.get_path('stdlib')}/ensurepip/_bundled"
    wheels = [wheel for folder in folders if folder for wheel in glob.glob(f"{glob.escape(folder)}/pip-*.whl")]
    package = environment / "lib/python{}.{}/site-packages/pip".format(*sys.version_info)
    if not wheels or package.exists():
        return
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(_PIP_PACKAGE.format(wheel=wheels[0]))
    (environment / "pip.conf").write_text(_PIP_SETTINGS)
    for name in ("pip", "pip3"):
        (environment / "bin" / name).write_text(_PIP_PROGRAM)
        (environment / "bin" / name).chmod(0o755)


def install_mktemp(folder: Path) -> None:
    """Writes a `mktemp` that follows TMPDIR. On macOS the system's uses the user's own temporary folder."""
    (folder / "mktemp").write_text(_MKTEMP)
    (folder / "mktemp").chmod(0o755)
