"""The installed version, read once, since each reading takes milliseconds."""

from importlib.metadata import version

VERSION = version("skilltrial")
