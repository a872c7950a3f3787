"""The `pytest11` entry point. Every project's pytest imports this, so it only declares options."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("skilltrial").addoption
    add("--skilltrial", action="store_true", help="collect each case of each skill's suite as a test")
    add("--skilltrial-model", action="append", default=[], metavar="MODEL", help="as provider/name; can repeat")
    add("--skilltrial-judge", metavar="MODEL", help="the model that grades rubrics")
    add("--skilltrial-trials", type=int, metavar="N", help="trials in each cell")
    add("--skilltrial-threshold", type=float, metavar="RATE", help="the lowest pass rate that passes a test (1)")
    add("--skilltrial-seed", type=int, metavar="N", help="decides every fixture")
    add("--skilltrial-config", metavar="FILE", help="the settings file, if not the nearest skilltrial.yaml")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("skilltrial"):
        from .pytest_suites import Suites

        config.pluginmanager.register(Suites(config))
