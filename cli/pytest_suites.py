"""Cases as pytest's tests. They are measured during set-up, so that what could not be measured is an ERROR."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from skilltrial.errors import InputError, MeasurementError

from ..agent.skills.skill import PLUGIN_MANIFEST, is_skill_file
from ..flows.job import Job
from ..harness.planning import Draft, check_models
from ..harness.record import is_baseline
from ..harness.settings import given_options, load_settings
from ..harness.skills.reader import SnapshotReader
from ..harness.skills.snapshot import Snapshot
from ..harness.skills.targets import Source, find_sources, has_eval_files, is_eval_target, source_of_file
from ..harness.suites.case import Case
from ..harness.wording import is_scripted, visible

if TYPE_CHECKING:
    from ..reports.summary import Summary
    from ..reports.tallies import Tally


class SuiteWarning(pytest.PytestWarning):
    """Something that a test's result leaves out."""


class Suites:
    """The pytest plugin that collects each skill's cases, and measures them."""

    def __init__(self, config: pytest.Config) -> None:
        names = ("model", "judge", "trials", "threshold", "seed", "config")
        try:
            self.settings = load_settings(given_options("run", {n: config.getoption(f"skilltrial_{n}") for n in names}))
            if not self.settings.models:
                raise InputError("No model is named. Add --skilltrial-model, or list `models` in skilltrial.yaml.")
            check_models(self.settings)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
        self.reader = SnapshotReader(self.settings.skills)
        if self.settings.threshold is None:
            self.settings.threshold = 1.0

    def pytest_report_header(self) -> str:
        models = ", ".join(name + " (not a language model)" * is_scripted(name) for name in self.settings.models)
        return f"skilltrial: {self.settings.trials} trials a cell on {models}"

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return False if collection_path.name == ".claude-plugin" else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "SuiteFile | None":
        is_named = parent.session.isinitpath(file_path) and is_eval_target(str(file_path))
        if is_named or is_skill_file(file_path.name) or file_path.match(PLUGIN_MANIFEST):
            return SuiteFile.from_parent(parent, path=file_path, suites=self)
        return None

    def measure(self, tests: list["CaseTest"]) -> None:
        """Measures the tests as one run, so that they share its concurrency, its caps and its report."""
        draft, cells = Draft(self.settings, judge_option="--skilltrial-judge"), {}
        names = Counter(name for name, _ in {(test.snapshot.name, test.snapshot.origin) for test in tests})
        for test in tests:
            label = test.snapshot.name if names[test.snapshot.name] == 1 else test.snapshot.origin
            # Should the run break off, pytest blames only the test that began it, and the rest must not pass.
            first, test.result = len(draft.cells), Result(errors=["The run stopped early: see the first error."])
            try:
                test.snapshot.validate_case(test.case)
                draft.add_case(label, test.case, test.snapshot, draft.head_commit(test.path.parent))
                cells[test] = slice(first, len(draft.cells))
            except InputError as error:
                test.result.errors = [str(error)]
        try:
            with Job("run", draft=draft) as job:
                summary = job.complete() if cells else None
        except (InputError, MeasurementError) as error:
            pytest.exit(f"skilltrial: {error}", pytest.ExitCode.INTERNAL_ERROR)
        for test, its_cells in cells.items():
            assert summary
            test.result = _result(summary, summary.tallies[its_cells])


@dataclass
class Result:
    failures: list[str] = field(default_factory=list)
    known_failures: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _result(summary: "Summary", tallies: list["Tally"]) -> Result:
    result, plan = Result(), summary.run.plan
    for tally in (tally for tally in tallies if not is_baseline(tally.axes)):
        lacking = plan.settings.trials - tally.measured
        counts = f"{tally.passed} passed, {tally.failed} failed, {lacking} not measured"
        lines = [f"{plan.name_of(tally.axes)}: {counts} (seed {plan.seed})."]
        for cause in tally.causes:
            lines.append(f"  {cause.count} {cause.name}: {cause.detail}\n  {summary.show(cause.trial).text}")
        text = visible("\n".join(lines))
        match summary.standings[tally.cells[0]]:
            case "below" | "never-passed":
                result.failures.append(text)
            case "unmeasured":
                result.errors.append(text)
            case "exempt":
                result.known_failures.append(text)
            case "met" if lacking:
                result.warnings.append(text)
    return result


class SuiteFile(pytest.File):
    def __init__(self, *, suites: Suites, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.suites = suites

    def collect(self) -> Iterator["CaseTest"]:
        try:
            for source in self._sources():
                snapshot = self.suites.reader.snapshot(source)
                for text in snapshot.suite.warnings:
                    self.warn(SuiteWarning(visible(text)))
                for name, case in snapshot.suite.cases.items():
                    yield CaseTest.from_parent(self, name=name, suites=self.suites, snapshot=snapshot, case=case)
        except InputError as error:
            raise self.CollectError(visible(str(error))) from None

    def _sources(self) -> list[Source]:
        is_skill = is_skill_file(self.path.name)
        if not is_skill and not self.path.match(PLUGIN_MANIFEST):
            return [source_of_file(self.path)]
        folder = self.path.parents[0 if is_skill else 1]
        found = find_sources(folder) if has_eval_files(folder) else []
        return [source for source in found if (source.folder, source.is_skill) == (folder, is_skill)]


class CaseTest(pytest.Item):
    def __init__(self, *, suites: Suites, snapshot: Snapshot, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.suites, self.snapshot, self.case = suites, snapshot, case
        self.result: Result | None = None

    def setup(self) -> None:
        if self.result is None:
            # An xdist worker is not told which of the other tests will be its own.
            tests = [self] if hasattr(self.config, "workerinput") else self.session.items
            self.suites.measure([test for test in tests if isinstance(test, CaseTest)])
        assert self.result
        for text in self.result.warnings:
            self.warn(SuiteWarning(text))
        if self.result.errors and not self.result.failures:
            pytest.fail("Could not measure. " + "\n".join(self.result.errors), pytrace=False)

    def runtest(self) -> None:
        assert self.result
        if self.result.failures:
            pytest.fail("\n".join([*self.result.failures, *self.result.errors]), pytrace=False)
        if self.result.known_failures:
            pytest.xfail("\n".join(self.result.known_failures))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.snapshot.name}: {self.name}"
