"""Gives a virtual environment pip, without the cost of installing it."""

import glob
import sys
import sysconfig
from pathlib import Path

_PACKAGE = """\
import importlib, sys
sys.path.insert(0, {wheel!r})
del sys.modules["pip"]
importlib.import_module("pip")
"""
_PROGRAM = '#!/bin/sh\nexec "${0%/*}/python" -m pip "$@"\n'
_SETTINGS = "[global]\ndisable-pip-version-check = true\nretries = 1\n"


def add_pip(environment: Path) -> None:
    """Makes `pip` and `python -m pip` run from the wheel that comes with Python, if this one has it."""
    folders = sysconfig.get_config_var("WHEEL_PKG_DIR"), f"{sysconfig.get_path('stdlib')}/ensurepip/_bundled"
    wheels = [wheel for folder in folders if folder for wheel in glob.glob(f"{glob.escape(folder)}/pip-*.whl")]
    package = environment / "lib/python{}.{}/site-packages/pip".format(*sys.version_info)
    if not wheels or package.exists():
        return
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(_PACKAGE.format(wheel=wheels[0]))
    (environment / "pip.conf").write_text(_SETTINGS)
    for name in ("pip", "pip3"):
        (environment / "bin" / name).write_text(_PROGRAM)
        (environment / "bin" / name).chmod(0o755)
